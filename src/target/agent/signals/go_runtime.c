#include "target/agent/signals/go_runtime.h"

#include <link.h>
#include <string.h>

#include "common/base/numbers.h"

// Go's linker writes a build id under the name "Go".
static bool has_go_note(const char *notes, uint64_t size, uint64_t alignment)
{
    ElfW(Nhdr) note;
    for (uint64_t at = 0; at + sizeof note + sizeof "Go" <= size;) {
        memcpy(&note, notes + at, sizeof note);
        if (memcmp(notes + at + sizeof note, "Go", sizeof "Go") == 0)
            return true;
        at = round_up(round_up(at + sizeof note + note.n_namesz, alignment) + note.n_descsz, alignment);
    }
    return false;
}

static int is_go_and_holds(struct dl_phdr_info *object, size_t size, void *address)
{
    (void)size;
    bool is_go = false, holds = false;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        uint64_t start = object->dlpi_addr + segment->p_vaddr;
        holds |= segment->p_type == PT_LOAD && (uint64_t)address - start < segment->p_memsz;
        is_go |= segment->p_type == PT_NOTE &&
                 has_go_note((const char *)start, segment->p_memsz, segment->p_align == 8 ? 8 : 4);
    }
    return is_go && holds;
}

bool go_runtime_owns(const struct sigaction *action)
{
    const int flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    return (action->sa_flags & flags) == flags && sigismember(&action->sa_mask, SIGHUP) &&
           dl_iterate_phdr(is_go_and_holds, (void *)action->sa_sigaction);
}
