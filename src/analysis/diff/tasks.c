// Compares two results (recorded profiles) in the time for which tasks were suspended. Tasks overlap with
// each other and with their thread, so that time is in no total. It has rows of its own among the waits, for
// the innermost frame of the user's own code.
#include "analysis/diff/aspects.h"
#include "store/events/task_wait/task_wait.h"

struct task_scan {
    struct comparison *comparison;
    enum side side;
    struct idmap changes; // by the stack, which also tells the kind, and whether the wait is idle
};

static void note_presence(void *context, const struct event *event, enum event_kind kind)
{
    (void)event, (void)kind;
    *(bool *)context = true;
}

static struct change *find_change(struct task_scan *scan, const struct task_wait_event *wait)
{
    static const char *const objects[TASK_WAIT_KIND_COUNT] = MARKERS_OF_TASK_WAITS;
    struct comparison *comparison = scan->comparison;
    struct selection *selection = comparison->sides[scan->side];
    stack_id stack = (stack_id)wait->event.stack;
    struct stack_facts facts = selection_stack_facts(selection, stack);
    bool is_idle = task_wait_is_idle(selection->result, &facts, wait);
    uint64_t key = (uint64_t)stack << 1 | is_idle;
    uint32_t id = idmap_get(&scan->changes, key);
    if (id)
        return &comparison->changes.at[id - 1];
    struct change_key change_key = {.object = intern_text(&comparison->matching.texts, objects[wait->kind]),
                                    .aspect = BY_WAIT,
                                    .metric = METRIC_WAIT,
                                    .is_idle = is_idle};
    // A task without user code must not count for the line that runs its loop.
    const struct result_frame *frame =
        facts.work.function ? &facts.work : selection_user_frame(selection, stack);
    struct change *change = comparison_find_frame(comparison, scan->side, frame, change_key);
    change->is_of_tasks = true;
    idmap_put(&scan->changes, key, change->id);
    return change;
}

// The tasks that were found together at one instant may well move in step, so they count as a single sample.
static void add_task_wait(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct task_scan *scan = context;
    struct amount *amount = &find_change(scan, (const struct task_wait_event *)event)->total.of[scan->side];
    amount->value += event->value;
    amount->variance += (double)event->value * (double)event->value;
}

bool aspects_add_task_waits(struct comparison *comparison, struct error *err)
{
    // A result without any may be of a release that did not record them.
    for (enum side side = BASE; side < SIDE_COUNT; side++) {
        bool has_tasks = false;
        if (!selection_scan_whole(comparison->sides[side], TASK_WAIT_EVENTS, note_presence, &has_tasks, err))
            return false;
        if (!has_tasks)
            return true;
    }
    for (enum side side = BASE; side < SIDE_COUNT; side++) {
        struct task_scan scan = {.comparison = comparison, .side = side};
        bool scanned = selection_scan(comparison->sides[side], TASK_WAIT_EVENTS, add_task_wait, &scan, err);
        idmap_fini(&scan.changes);
        if (!scanned)
            return false;
    }
    return true;
}
