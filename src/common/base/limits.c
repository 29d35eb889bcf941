#include "common/base/limits.h"

#include <errno.h>
#include <malloc.h>
#include <stddef.h>
#include <sys/resource.h>

#include "common/base/numbers.h"

// Descriptors that are kept free for the files that plait's threads have open for a moment.
enum { SPARE_DESCRIPTORS = 20 };

static const char *_Atomic reached;

void limits_raise(void)
{
    static const int resources[] = {RLIMIT_NOFILE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_CPU};
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        struct rlimit limit;
        if (getrlimit(resources[i], &limit) == 0) {
            limit.rlim_cur = limit.rlim_max;
            setrlimit(resources[i], &limit);
        }
    }
    // Otherwise malloc reserves 64 MiB for each thread.
    if (limits_address_space() != UINT64_MAX)
        mallopt(M_ARENA_MAX, 1);
}

static uint64_t limit_on(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : UINT64_MAX;
}

uint64_t limits_address_space(void)
{
    return limit_on(RLIMIT_AS);
}

// The kernel gives out the lowest number that is free.
bool limits_descriptor_is_scarce(int fd)
{
    return fd >= 0 && (uint64_t)fd + SPARE_DESCRIPTORS >= limit_on(RLIMIT_NOFILE);
}

void limits_note_failure(int failure)
{
    if (failure == EMFILE || failure == ENFILE)
        reached = "open files (`ulimit -n`)";
    if (failure == ENOMEM)
        reached = "memory (`ulimit -v`)";
}

const char *limits_reached(void)
{
    return reached;
}
