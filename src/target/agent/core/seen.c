#include "target/agent/core/seen.h"

#include <string.h>
#include <sys/mman.h>

#include "common/base/system_call.h"

void seen_add(struct seen *seen, uint64_t hash)
{
    static _Atomic unsigned turn;
    _Atomic uint64_t *first = &seen->slots[(hash >> 8) % SEEN_SLOTS];
    _Atomic uint64_t *second = &seen->slots[(hash >> 32) % SEEN_SLOTS];
    // An empty slot is preferred. If both are taken, they are overwritten in turn.
    bool uses_first = !*first || (*second && turn++ % 2);
    *(uses_first ? first : second) = hash;
}

void seen_clear(struct seen *seen)
{
    if (SYSTEM_CALL(SYS_madvise, seen, sizeof *seen, MADV_DONTNEED) != 0)
        memset(seen, 0, sizeof *seen);
}
