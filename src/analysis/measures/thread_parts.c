#include "analysis/measures/thread_parts.h"

#include "analysis/findings/findings.h"
#include "common/base/numbers.h"

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    struct thread_parts *parts = (struct thread_parts *)context + event->thread;
    const struct wait_event *wait = (const struct wait_event *)event;
    if (kind == EVENT_WAIT)
        parts->wait_ns[wait->kind] += wait_off_cpu_ns(wait);
    else if (kind == EVENT_RUNNABLE)
        parts->run_delay_ns += event->value;
    else if (kind == EVENT_GIL_HELD)
        parts->gil_held_ns += event->value;
    else
        parts->cpu_ns += event->value;
    parts->has_events = true;
}

static bool has_warning(const struct result *result, const char *code)
{
    vec_each (warning, &result->warnings)
        if (strcmp(warning->code, code) == 0)
            return true;
    return false;
}

// There is no warning under a filter or in an unfinished recording, where events are missing for another
// reason.
static void warn_of_unknown_time(struct selection *selection, const struct thread_parts *parts)
{
    static const char code[] = "unexplained_time";
    struct result *result = selection->result;
    if (selection->filtered_keys || !result->has_waits || !result->complete || has_warning(result, code))
        return;
    size_t most = 0;
    for (size_t i = 1; i < result->threads.count; i++)
        if (result->threads.at[i].tid && (!most || parts[i].other_ns > parts[most].other_ns))
            most = i;
    if (!most || parts[most].other_ns < MAX(SECOND / 2, result->elapsed_ns / 4))
        return;
    const char *message = findings_say(
        selection,
        "For %s, %s neither ran nor was in a call that plait times, so that time has no stack. Page faults, "
        "slow file systems and hypervisors take such time.",
        findings_time(selection, parts[most].other_ns), result->threads.at[most].name);
    vec_push(&result->warnings, {code, message});
}

bool thread_parts_sum(struct selection *selection, struct thread_parts *parts, struct error *err)
{
    if (!selection_scan(selection, CPU_EVENTS | WAIT_EVENTS | 1 << EVENT_RUNNABLE | 1 << EVENT_GIL_HELD,
                        add_event, parts, err))
        return false;
    const struct thread_parts *all = parts;
    vec_each (thread, &selection->result->threads) {
        int64_t known_ns = parts->cpu_ns;
        for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
            known_ns += parts->wait_ns[kind];
        parts->life_ns = MAX(selection_recorded_ns(selection, thread->start_ns, thread->end_ns), known_ns);
        // The scheduler's delay includes that after each waking, which the wait already has.
        parts->runnable_ns = MIN(parts->run_delay_ns, parts->life_ns - known_ns);
        parts->other_ns = parts->life_ns - known_ns - parts->runnable_ns;
        parts++;
    }
    warn_of_unknown_time(selection, all);
    return true;
}
