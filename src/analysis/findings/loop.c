// Finds the asyncio task that keeps its event loop from polling, by computing or by a call that blocks. A
// "gap" is a long time between two polls, and the events inside a gap show which task caused it. The answer
// is a finding, which is one row of the summary.
#include "analysis/engine/tally.h"
#include "analysis/findings/findings.h"
#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/units.h"

#define LONG_BLOCK_NS (50 * MILLISECOND)
#define SHORTEST_GAP_NS (10 * MILLISECOND)

struct blocking {
    struct selection *selection;
    span_set gaps;       // keyed by thread
    span_set waits;      // those that are to become gaps
    struct tally in_gap; // the time of each task in each gap; a key's `place` is the gap's index
    struct tally
        tasks; // `total` is a task's time in all gaps, `self` that in its worst, and `samples` counts gaps
    struct tally calls; // the time of each innermost line; a key's `place` is its task's index
};

static void blocking_fini(struct blocking *blocking)
{
    vec_fini(&blocking->gaps);
    vec_fini(&blocking->waits);
    tally_fini(&blocking->in_gap);
    tally_fini(&blocking->tasks);
    tally_fini(&blocking->calls);
}

static void add_gap(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct blocking *blocking = context;
    spans_add(&blocking->gaps, event->thread, event->time_ns, event->time_ns + event->duration_ns, 0);
}

// A read-only attach cannot see every poll. But a wait inside a task is a gap in itself.
static void add_gap_of_wait(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct blocking *blocking = context;
    int64_t middle_ns = event->time_ns + event->duration_ns / 2;
    if (event->duration_ns < SHORTEST_GAP_NS ||
        spans_find(&blocking->gaps, event->thread, middle_ns, middle_ns))
        return;
    struct stack_facts facts = selection_stack_facts(blocking->selection, event->stack);
    if (facts.task.function && !facts.polls_event_loop && !facts.is_for_caller)
        spans_add(&blocking->waits, event->thread, event->time_ns, event->time_ns + event->duration_ns, 0);
}

static bool find_gaps(struct blocking *blocking, struct error *err)
{
    struct selection *selection = blocking->selection;
    if (!selection_scan_whole(selection, 1 << EVENT_UNPOLLED, add_gap, blocking, err))
        return false;
    spans_seal(&blocking->gaps);
    if (!selection->result->waits_are_sampled)
        return true;
    if (!selection_scan_whole(selection, WAIT_EVENTS, add_gap_of_wait, blocking, err))
        return false;
    vec_each (wait, &blocking->waits)
        vec_push(&blocking->gaps, *wait);
    spans_seal(&blocking->gaps);
    return true;
}

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    struct blocking *blocking = context;
    const struct result *result = blocking->selection->result;
    int64_t middle_ns = event->time_ns + event->duration_ns / 2;
    const struct span *gap = spans_find(&blocking->gaps, event->thread, middle_ns, middle_ns);
    if (!gap || (kind == EVENT_WAIT && ((const struct wait_event *)event)->kind == WAIT_GIL))
        return;
    // `facts.task` is the coroutine or callback that the loop runs, and `facts.work` the innermost frame of
    // the user's own code if there is any.
    struct stack_facts facts = selection_stack_facts(blocking->selection, event->stack);
    if (!facts.task.function)
        return;
    struct tally_key key = {.label = frame_label(result, &facts.task, 0)};
    struct tally_entry *task = tally_find(&blocking->tasks, &key);
    key.place = (uint32_t)(gap - blocking->gaps.at);
    struct tally_entry *here = tally_find(&blocking->in_gap, &key);
    int64_t more_ns = MIN(event->value, gap->end_ns - gap->start_ns - here->self);
    if (!here->samples) // the task is seen in this gap for the first time
        task->samples++;
    here->samples++;
    task->total += more_ns;
    here->self += more_ns;
    task->self = MAX(task->self, here->self);
    uint32_t task_index = (uint32_t)(task - blocking->tasks.entries.at);
    key = (struct tally_key){.label = frame_label(result, &facts.work, 1 << KEY_LINE), .place = task_index};
    tally_find(&blocking->calls, &key)->self += more_ns;
}

bool findings_add_blocked_loop(struct selection *selection, struct table *out, struct error *err)
{
    SCOPED(blocking_fini) struct blocking blocking = {.selection = selection};
    if (!find_gaps(&blocking, err))
        return false;
    if (blocking.gaps.count &&
        !selection_scan(selection, CPU_EVENTS | WAIT_EVENTS, add_event, &blocking, err))
        return false;
    const struct tally_entry *worst = NULL, *call = NULL;
    vec_each (task, &blocking.tasks.entries)
        if ((task->self >= LONG_BLOCK_NS || findings_matter(selection, task->total, 4)) &&
            (!worst || task->total > worst->total))
            worst = task;
    vec_each (entry, &blocking.calls.entries)
        if (&blocking.tasks.entries.at[entry->key.place] == worst && (!call || entry->self > call->self))
            call = entry;
    if (!worst || !call)
        return true;
    const char *how_often = "once";
    if (worst->samples != 1)
        how_often = findings_say(selection, "%s times", units_format_count(worst->samples).text);
    struct finding finding = {.section = "diagnoses", .code = "blocked_loop"};
    finding.title = findings_say(selection, "The task %s blocks the event loop: %s in all",
                                 worst->key.label.function, findings_time(selection, worst->total));
    finding.detail =
        findings_say(selection, "It did so %s, for up to %s, mostly in %s.", how_often,
                     findings_time(selection, worst->self), findings_function(selection, &call->key.label));
    finding.next_command = findings_command_about(selection, worst->key.label.function);
    findings_add(out, finding);
    return true;
}
