#include "target/agent/core/loaded.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "common/base/numbers.h"
#include "common/base/system_call.h"

// The loader gives the program itself no name.
static bool is_only_python(const char *path)
{
    char program[PATH_MAX] = {0};
    if (!*path)
        SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof program - 1);
    const char *name = *path ? path : program;
    const char *slash = strrchr(name, '/');
    if (slash)
        name = slash + 1;
    return strncmp(name, "libpython3", 10) == 0 || strncmp(name, "python", 6) == 0;
}

bool loaded_program_is_python(void)
{
    return is_only_python("");
}

struct search {
    uint64_t inside;
    struct loaded found;
};

static int take_if_it_holds(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    struct loaded span = {.start = UINT64_MAX};
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        if (segment->p_type == PT_LOAD) {
            span.start = MIN(span.start, object->dlpi_addr + segment->p_vaddr);
            span.end = MAX(span.end, object->dlpi_addr + segment->p_vaddr + segment->p_memsz);
        }
    }
    if (!loaded_holds(&span, search->inside))
        return false;
    search->found =
        (struct loaded){span.start, span.end, is_only_python(object->dlpi_name), object->dlpi_name};
    return true;
}

struct loaded loaded_find(const void *inside)
{
    struct search search = {.inside = (uint64_t)inside};
    dl_iterate_phdr(take_if_it_holds, &search);
    return search.found;
}

bool loaded_is_program(const void *address)
{
    struct loaded program = loaded_find((const void *)getauxval(AT_ENTRY));
    return loaded_holds(&program, (uint64_t)address);
}

bool loaded_is_agent(const void *address)
{
    // The linker provides these two.
    extern const char __ehdr_start[] __attribute__((visibility("hidden"))),
        _end[] __attribute__((visibility("hidden")));
    return (const char *)address >= __ehdr_start && (const char *)address < _end;
}
