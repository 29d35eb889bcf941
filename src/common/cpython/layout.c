#include "common/cpython/layout.h"

#include <stddef.h>

#include "common/arch/arch.h"
#include "common/base/numbers.h"

// A pthread mutex is larger on aarch64, which moves the fields that follow one.
#define BY_ARCH(x86_64, aarch64) (ARCH_ELF_MACHINE == EM_X86_64 ? (x86_64) : (aarch64))

static const struct cpython_layout layouts[] = {
#include "common/cpython/layouts.inc"
};

const struct cpython_layout *cpython_layout_find(uint32_t version, bool free_threaded)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if ((layouts[i].major << 8 | layouts[i].minor) == version >> 16 &&
            layouts[i].free_threaded == free_threaded)
            return &layouts[i];
    return NULL;
}
