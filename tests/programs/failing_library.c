// Is preloaded into plait, and makes its naming thread fail in the way that FAILURE names.
#include <stdlib.h>
#include <string.h>

void *dwarf_begin_elf(void *elf, int command, void *group);

void *dwarf_begin_elf(void *elf, int command, void *group)
{
    (void)elf, (void)command;
    const char *failure = getenv("FAILURE");
    if (failure && strcmp(failure, "abort") == 0)
        abort();
    if (failure && strcmp(failure, "exit") == 0)
        exit(1);
    return *(void *volatile *)group; // which is NULL
}
