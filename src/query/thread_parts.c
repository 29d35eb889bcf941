#include "query/thread_parts.h"

#include "base/numbers.h"

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    struct thread_parts *parts = (struct thread_parts *)context + event->thread;
    int64_t *part = kind == EVENT_WAIT       ? &parts->wait_ns[((const struct wait_event *)event)->kind]
                    : kind == EVENT_RUNNABLE ? &parts->run_delay_ns
                    : kind == EVENT_GIL_HELD ? &parts->gil_held_ns
                                             : &parts->cpu_ns;
    *part += kind == EVENT_WAIT ? wait_off_cpu_ns((const struct wait_event *)event) : event->value;
    parts->has_events = true;
}

bool thread_parts_sum(struct selection *selection, struct thread_parts *parts, struct error *err)
{
    if (!selection_scan(selection, CPU_EVENTS | WAIT_EVENTS | 1 << EVENT_RUNNABLE | 1 << EVENT_GIL_HELD,
                        add_event, parts, err))
        return false;
    vec_each (thread, &selection->profile->threads) {
        int64_t known_ns = parts->cpu_ns;
        for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
            known_ns += parts->wait_ns[kind];
        parts->life_ns = MAX(selection_recorded_ns(selection, thread->start_ns, thread->end_ns), known_ns);
        // The scheduler's delay includes that after each waking, which the wait already has.
        parts->runnable_ns = MIN(parts->run_delay_ns, parts->life_ns - known_ns);
        parts->other_ns = parts->life_ns - known_ns - parts->runnable_ns;
        parts++;
    }
    return true;
}
