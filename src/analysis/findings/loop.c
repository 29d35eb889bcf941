// Names the task that keeps its event loop from polling, by computing or by a call that blocks.
#include "analysis/engine/tally.h"
#include "analysis/findings/findings.h"
#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/units.h"

#define LONG_BLOCK_NS (50 * MILLISECOND)

struct blocking {
    struct selection *selection;
    span_set gaps;       // between polls, by thread
    struct tally in_gap; // a task, with the gap's number as the place
    struct tally tasks;  // `self` is its longest, and `samples` how many
    struct tally calls;  // an innermost line, with the task's number as the place
};

static void blocking_fini(struct blocking *blocking)
{
    vec_fini(&blocking->gaps);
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

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    struct blocking *blocking = context;
    const struct result *result = blocking->selection->result;
    int64_t middle_ns = event->time_ns + event->duration_ns / 2;
    const struct span *gap = spans_find(&blocking->gaps, event->thread, middle_ns, middle_ns);
    if (!gap || (kind == EVENT_WAIT && ((const struct wait_event *)event)->kind == WAIT_GIL))
        return;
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
    key = (struct tally_key){frame_label(result, &facts.work, 1 << KEY_LINE), 0,
                             (uint32_t)(task - blocking->tasks.entries.at)};
    tally_find(&blocking->calls, &key)->self += more_ns;
}

bool findings_add_blocked_loop(struct selection *selection, struct table *out, struct error *err)
{
    SCOPED(blocking_fini) struct blocking blocking = {.selection = selection};
    if (!selection_scan_whole(selection, 1 << EVENT_UNPOLLED, add_gap, &blocking, err))
        return false;
    spans_seal(&blocking.gaps);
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
    if (worst && call)
        findings_add(
            out,
            (struct finding){
                .section = "diagnoses",
                .code = "blocked_loop",
                .title = findings_say(selection, "The task %s blocks the event loop: %s in all",
                                      worst->key.label.function, findings_time(selection, worst->total)),
                .detail = findings_say(
                    selection, "It did so %s, for up to %s, mostly in %s.",
                    worst->samples == 1
                        ? "once"
                        : findings_say(selection, "%s times", units_format_count(worst->samples).text),
                    findings_time(selection, worst->self), findings_function(selection, &call->key.label)),
                .next_command = findings_command_about(selection, worst->key.label.function),
            });
    return true;
}
