#include "record/attach/read_only/priority.h"

#include <sched.h>
#include <sys/resource.h>

#include "common/base/clock.h"
#include "common/base/system_call.h"

#define SHORTEST_SPAN_NS (100 * MICROSECOND)

// The kernel's struct sched_attr, which glibc declares only from 2.41.
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
};

void priority_ask_for_short_turns(void)
{
    struct scheduling wish = {.size = sizeof wish,
                              .policy = SCHED_OTHER,
                              .nice = getpriority(PRIO_PROCESS, 0),
                              .runtime_ns = SHORTEST_SPAN_NS};
    SYSTEM_CALL(SYS_sched_setattr, 0, &wish, 0);
}

bool priority_ask_for_real_time(void)
{
    // The lowest priority gives way to the machine's own real-time threads.
    struct scheduling wish = {.size = sizeof wish, .policy = SCHED_FIFO, .priority = 1};
    return SYSTEM_CALL(SYS_sched_setattr, 0, &wish, 0) == 0;
}
