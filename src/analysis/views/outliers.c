// `plait report outliers`: what every thread did during the slow instances of a range, against the typical
// ones, whose durations lie between the quartiles. A range is a span of time that the program marks through
// NVTX or ITT, and an instance is one run of it.
//
// The threads and asyncio tasks that the instances run on count as one, "own", so that a request on one
// thread of a pool can be compared with those on the others. Other tasks of those threads are not own, but
// they hold the instances up when they compute or block the event loop.
#include <inttypes.h>

#include "analysis/measures/instance_sets.h"
#include "analysis/measures/machine_load.h"
#include "analysis/views/range_layout.h"
#include "analysis/views/views.h"
#include "common/base/alloc.h"
#include "common/base/text.h"

static const struct view_column columns[] = {
    FRAME_COLUMNS,
    {.name = "pid", .heading = "pid", .type = COLUMN_NUMBER},
    {.name = "thread", .heading = "thread", .type = COLUMN_TEXT},
    {.name = "state", .heading = "state", .type = COLUMN_TEXT},
    {.name = "slow_s", .heading = "slow", .type = COLUMN_SECONDS},
    {.name = "typical_s", .heading = "typical", .type = COLUMN_SECONDS},
    {.name = "own", .type = COLUMN_TEXT},
    {.name = "encloses", .type = COLUMN_NUMBER, .internal = true},
};

// These stand in place of a thread's id. OWN is the instances' own CPU time, and OWN_WAITS minus an enum
// wait_kind is their own waits of that kind. OWN_TASK_WAITS is the same for an enum task_wait_kind. BLOCKING
// minus an enum wait_kind is the waits by which other tasks blocked the instances' event loop.
enum {
    OWN = 0,
    OWN_WAITS = -1,
    OWN_TASK_WAITS = OWN_WAITS - WAIT_KIND_COUNT,
    BLOCKING = OWN_TASK_WAITS - TASK_WAIT_KIND_COUNT,
};
enum { PIECES_OF_A_LONG_EVENT = 16, COMPARED_EVENTS = CPU_EVENTS | WAIT_EVENTS | TASK_WAIT_EVENTS };
// "Excess" is the time that slow instances spent beyond typical ones.
// A frame explains its thread's excess if it accounts for this part of it.
#define HOLDS 0.8
// For a rare frame this part is enough, since slow instances can have different causes.
#define HOLDS_ITS_PART 0.4
// A thread can be the cause only if it has this part of the instances' excess.
#define MATTERS 0.2
// An excess of fewer samples than this can be chance.
#define SAMPLES_BEYOND_CHANCE 5
// A frame is rare if it has at most this part of its thread's CPU time in typical instances.
#define RARE 0.02

// Another task's waits are the cause only if they make this part of the instances' excess.
#define BLOCKS 0.5

// An item is the time of one frame on one thread, or without a function the sum of the whole thread. The key
// has no padding, so that it can be hashed.
struct item_key {
    struct frame_label label;
    int64_t thread; // an id, or OWN or less
};

struct item {
    struct item_key key;
    double time_ns[INSTANCE_SET_COUNT]; // per instance
    double depth_ns;                    // the sum of its slow time multiplied by its depth in each stack
    int64_t seen_on;                    // a real thread that it occurred on, to name in its row
    uint64_t last_counted;
    bool is_off_cpu;
    bool encloses; // it only calls the frame that has the excess, so text output leaves it out
};

// The events of one stack and thread, which count for one item's thread in one set of instances.
struct stack_time {
    int64_t thread, seen_on;
    stack_id stack;
    enum instance_set_kind kind;
    double time_ns;
};

struct comparison {
    struct selection *selection;
    struct instance_sets sets;
    struct interner keys;
    VEC(struct item) items;
    struct interner stack_keys;
    VEC(struct stack_time) stack_times;
    uint64_t stacks;
    struct machine_load load;
    double own_ns[INSTANCE_SET_COUNT]; // CPU time and waits per instance, whatever the filters say
};

static struct item *find(struct comparison *comparison, struct frame_label label, int64_t thread)
{
    struct item_key key = {label, thread};
    bool added;
    uint32_t id = intern(&comparison->keys, &key, sizeof key, &added);
    if (added)
        vec_push(&comparison->items, {.key = key});
    return &comparison->items.at[id - 1];
}

static double excess_ns(const struct item *item)
{
    return item->time_ns[INSTANCES_SLOW] - item->time_ns[INSTANCES_TYPICAL];
}

static double depth_of(const struct item *item)
{
    return item->time_ns[INSTANCES_SLOW] > 0 ? item->depth_ns / item->time_ns[INSTANCES_SLOW] : 0;
}

static void add_stack(struct comparison *comparison, const struct event *event, int64_t thread,
                      enum instance_set_kind kind, double time_ns)
{
    const int64_t key[] = {event->stack * INSTANCE_SET_COUNT + kind, thread};
    uint32_t id = intern(&comparison->stack_keys, key, sizeof key, NULL);
    struct stack_time *sum = vec_slot(&comparison->stack_times, id - 1);
    *sum = (struct stack_time){thread, event->thread, (stack_id)event->stack, kind, sum->time_ns + time_ns};
}

static void add_frames(struct comparison *comparison, const struct stack_time *sum)
{
    struct selection *selection = comparison->selection;
    const frame_vec *frames = selection_frames(selection, sum->stack);
    comparison->stacks++;
    for (size_t depth = 0; depth <= frames_before_wait(&selection->expander, frames); depth++) {
        struct item *item =
            find(comparison,
                 depth ? frame_label(selection->result, &frames->at[depth - 1], selection->query->group_by)
                       : (struct frame_label){0},
                 sum->thread);
        if (item->last_counted == comparison->stacks)
            continue;
        item->last_counted = comparison->stacks;
        item->time_ns[sum->kind] += sum->time_ns;
        if (sum->kind == INSTANCES_SLOW) {
            item->depth_ns += sum->time_ns * (double)depth;
            item->seen_on = sum->seen_on;
        }
    }
}

// How many instances are open at that time in the event's own tasks. The event's context is the chain of
// ranges around it, and a range's `owner` is odd if it is a task.
static int64_t count_in_tasks(const struct result *result, struct instance_set *set,
                              const struct event *event, int64_t time_ns)
{
    const struct result_context *contexts = result->contexts.at;
    int64_t count = 0;
    for (uint32_t id = (context_id)event->context; id; id = contexts[id].parent) {
        bool is_new_task = contexts[id].owner & 1;
        for (context_id inner = (context_id)event->context; is_new_task && inner != id;
             inner = contexts[inner].parent)
            is_new_task = contexts[inner].owner != contexts[id].owner;
        count += is_new_task ? instance_set_count_open(set, contexts[id].owner, time_ns) : 0;
    }
    return count;
}

// An event's value per instance, as their own work and as that of others.
struct shares {
    double own_ns, others_ns;
};

// A wait counts as the work of others only for the tasks of its own thread. A suspended task's time is never
// that of its thread's instances, which the thread's own events already cover.
static struct shares share_out(const struct comparison *comparison, struct instance_set *set,
                               const struct event *event, enum event_kind kind)
{
    const struct selection *selection = comparison->selection;
    int64_t pieces = event->duration_ns ? PIECES_OF_A_LONG_EVENT : 1, own = 0, others = 0;
    for (int64_t piece = 0; piece < pieces; piece++) {
        int64_t time_ns = event->time_ns + event->duration_ns / (2 * pieces) * (2 * piece + 1);
        int64_t open = time_ns >= selection->from_ns && time_ns < selection->to_ns
                           ? instance_set_count_open(set, 0, time_ns)
                           : 0;
        if (!open)
            continue;
        int64_t in_tasks = count_in_tasks(selection->result, set, event, time_ns);
        int64_t on_thread = kind == EVENT_TASK_WAIT
                                ? 0
                                : instance_set_count_open(set, range_owner(event->thread, 0), time_ns);
        own += in_tasks + on_thread;
        if (kind == EVENT_WAIT)
            others += instance_set_count_open(set, owner_of_all_tasks(event->thread), time_ns) - in_tasks;
        else if (kind != EVENT_TASK_WAIT)
            others += open - in_tasks - on_thread;
    }
    double unit_ns = own || others ? (double)event->value / (double)pieces / (double)set->instances.count : 0;
    return (struct shares){unit_ns * (double)own, unit_ns * (double)others};
}

// What stands in place of a thread's id for an event of the instances' own.
static int64_t own_thread(const struct event *event, enum event_kind kind)
{
    if (kind == EVENT_TASK_WAIT)
        return OWN_TASK_WAITS - ((const struct task_wait_event *)event)->kind;
    return kind == EVENT_WAIT ? OWN_WAITS - ((const struct wait_event *)event)->kind : OWN;
}

static void add_blocking_wait(struct comparison *comparison, const struct wait_event *wait,
                              enum instance_set_kind kind, double time_ns)
{
    struct stack_facts facts = selection_stack_facts(comparison->selection, (stack_id)wait->event.stack);
    if (facts.task.function && !facts.polls_event_loop && wait->kind != WAIT_GIL)
        add_stack(comparison, &wait->event, BLOCKING - wait->kind, kind, time_ns);
}

static void add_event(void *context, const struct event *event, enum event_kind event_kind)
{
    struct comparison *comparison = context;
    for (enum instance_set_kind kind = 0; kind < INSTANCE_SET_COUNT; kind++) {
        struct shares shares = share_out(comparison, &comparison->sets.of[kind], event, event_kind);
        comparison->own_ns[kind] += shares.own_ns;
        if (shares.own_ns > 0)
            add_stack(comparison, event, own_thread(event, event_kind), kind, shares.own_ns);
        if (shares.others_ns > 0 && event_kind == EVENT_WAIT)
            add_blocking_wait(comparison, (const struct wait_event *)event, kind, shares.others_ns);
        else if (shares.others_ns > 0)
            add_stack(comparison, event, event->thread, kind, shares.others_ns);
    }
}

static void add_own_time(void *context, const struct event *event, enum event_kind event_kind)
{
    struct comparison *comparison = context;
    for (enum instance_set_kind kind = 0; kind < INSTANCE_SET_COUNT; kind++)
        comparison->own_ns[kind] +=
            share_out(comparison, &comparison->sets.of[kind], event, event_kind).own_ns;
}

static struct item thread_sum(struct comparison *comparison, int64_t thread)
{
    return *find(comparison, (struct frame_label){0}, thread);
}

static bool add_time_off_cpu(struct comparison *comparison, struct error *err)
{
    struct result *result = comparison->selection->result;
    const struct query *query = comparison->selection->query;
    if (query->filters.count || query->time_span || query->from || query->to) {
        memset(comparison->own_ns, 0, sizeof comparison->own_ns);
        if (!selection_scan_whole(comparison->selection, COMPARED_EVENTS, add_own_time, comparison, err))
            return false;
    }
    struct result_frame marker = {.function = result_marker(result, "[off CPU]")};
    struct item *item = find(comparison, frame_label(result, &marker, 0), OWN);
    item->is_off_cpu = true;
    item->seen_on = comparison->sets.of[INSTANCES_SLOW].instances.at[0].thread;
    for (int kind = 0; kind < INSTANCE_SET_COUNT; kind++)
        item->time_ns[kind] = MAX((double)comparison->sets.of[kind].mean_ns - comparison->own_ns[kind], 0);
    return true;
}

// Whether the frame accounts for most of the excess of the thread whose sum is `sum`.
static bool holds(const struct item *item, const struct item *sum)
{
    return item->key.label.function && !item->is_off_cpu && item->key.thread == sum->key.thread &&
           excess_ns(item) >= HOLDS * excess_ns(sum);
}

// The least depth at which a frame can count as rare. The frames that start a thread, and the function that
// the range is named after, would be rare only for lack of samples.
static double depth_of_entry(const struct comparison *comparison, const struct item *sum)
{
    double users = 0, own_function = 0;
    vec_each (item, &comparison->items) {
        const struct frame_label *label = &item->key.label;
        if (!holds(item, sum))
            continue;
        if (label->origin == ORIGIN_USER && label->kind == frame_kind_names[FRAME_PYTHON] &&
            (users == 0 || depth_of(item) < users))
            users = depth_of(item);
        if (label->function == comparison->sets.name)
            own_function = depth_of(item) + 0.5;
    }
    return MAX(users, own_function);
}

static struct item *innermost(struct comparison *comparison, const struct item *sum)
{
    struct item *best = NULL;
    vec_each (item, &comparison->items)
        if (holds(item, sum) && (!best || depth_of(item) > depth_of(best)))
            best = item;
    return best;
}

static double typical_own_cpu_ns(const struct comparison *comparison, struct frame_label label)
{
    uint32_t id = interned_id(&comparison->keys, &(struct item_key){label, OWN}, sizeof(struct item_key));
    return id ? comparison->items.at[id - 1].time_ns[INSTANCES_TYPICAL] : 0;
}

// A frame that typical instances compute in is not rare, even if they never wait there.
static bool is_rare(const struct comparison *comparison, const struct item *item, const struct item *sum,
                    double least_depth)
{
    if (item->key.thread < OWN && item->key.thread == sum->key.thread && item->key.label.function) {
        if (typical_own_cpu_ns(comparison, item->key.label) >
            RARE * typical_own_cpu_ns(comparison, (struct frame_label){0}))
            return false;
    }
    return item->key.label.function && !item->is_off_cpu && item->key.thread == sum->key.thread &&
           depth_of(item) >= least_depth &&
           item->time_ns[INSTANCES_TYPICAL] <= RARE * sum->time_ns[INSTANCES_TYPICAL];
}

// The outermost frame that typical instances hardly run and that has much of the thread's excess, or NULL. If
// typical instances have no sample on their own thread, every frame there would look rare, so none is taken
// for that reason.
static struct item *outermost_rare(struct comparison *comparison, const struct item *sum)
{
    struct item *best = NULL;
    if (sum->time_ns[INSTANCES_TYPICAL] == 0 &&
        (sum->key.thread == OWN ||
         sum->key.thread == comparison->sets.of[INSTANCES_SLOW].instances.at[0].thread))
        return sum->key.thread == OWN ? NULL : innermost(comparison, sum);
    double entry = depth_of_entry(comparison, sum);
    double most_ns = 0;
    vec_each (item, &comparison->items)
        if (is_rare(comparison, item, sum, entry))
            most_ns = MAX(most_ns, excess_ns(item));
    double least_ns = HOLDS * (most_ns >= HOLDS * excess_ns(sum) ? excess_ns(sum) : most_ns);
    vec_each (item, &comparison->items)
        if (is_rare(comparison, item, sum, entry) && excess_ns(item) >= least_ns &&
            (!best || depth_of(item) < depth_of(best)))
            best = item;
    return most_ns >= HOLDS_ITS_PART * excess_ns(sum) ? best : NULL;
}

// On a busy machine, less CPU time is enough to make an instance last that much longer.
static double cpu_time_that_lasts(const struct comparison *comparison, double duration_ns)
{
    double chance_ns = SAMPLES_BEYOND_CHANCE * (double)comparison->selection->result->interval_ns;
    return MIN(MAX(duration_ns / machine_load_slowdown(&comparison->load), chance_ns), duration_ns);
}

// The innermost frame that holds the excess, and of user code if any of that does.
static struct item *innermost_of_user(struct comparison *comparison, const struct item *sum)
{
    struct item *best = NULL;
    vec_each (item, &comparison->items)
        if (holds(item, sum) && item->key.label.origin == ORIGIN_USER &&
            (!best || depth_of(item) > depth_of(best)))
            best = item;
    return best ? best : innermost(comparison, sum);
}

// Where another task blocked the loop for much of the excess, or NULL. A loop that is blocked all along has
// more of that in any longer instance, so the blocking must also take a far larger share than is typical.
static struct item *find_blocking_call(struct comparison *comparison)
{
    double slow_ns = (double)comparison->sets.of[INSTANCES_SLOW].mean_ns;
    double typical_ns = (double)comparison->sets.of[INSTANCES_TYPICAL].mean_ns;
    for (int64_t kind = 0; kind < WAIT_KIND_COUNT; kind++) {
        struct item sum = thread_sum(comparison, BLOCKING - kind);
        bool is_unusual =
            sum.time_ns[INSTANCES_SLOW] * typical_ns >= 2 * sum.time_ns[INSTANCES_TYPICAL] * slow_ns;
        if (is_unusual && excess_ns(&sum) >= MAX(BLOCKS * (slow_ns - typical_ns), 1))
            return innermost_of_user(comparison, &sum);
    }
    return NULL;
}

// NULL if nothing that was recorded explains the excess. The instances' own work comes before that of other
// threads and tasks, and that before the waits which it may have caused.
static struct item *find_cause(struct comparison *comparison)
{
    const struct instance_set *sets = comparison->sets.of;
    double least_ns =
        MAX(MATTERS * (double)(sets[INSTANCES_SLOW].mean_ns - sets[INSTANCES_TYPICAL].mean_ns), 1);
    double least_cpu_ns = cpu_time_that_lasts(comparison, least_ns);
    struct item own = thread_sum(comparison, OWN);
    bool own_matters = excess_ns(&own) >= least_cpu_ns;
    struct item *cause = own_matters ? outermost_rare(comparison, &own) : NULL;
    if (cause)
        return cause;
    double most_ns = MAX(least_cpu_ns, own_matters ? excess_ns(&own) / 2 : 0);
    vec_each (sum, &comparison->items) {
        struct item *rare = !sum->key.label.function && sum->key.thread > OWN && excess_ns(sum) >= most_ns
                                ? outermost_rare(comparison, sum)
                                : NULL;
        if (rare) {
            cause = rare;
            most_ns = excess_ns(sum);
        }
    }
    if (!cause)
        cause = find_blocking_call(comparison);
    if (cause)
        return cause;
    for (int64_t thread = OWN_WAITS; thread > BLOCKING; thread--) {
        struct item waits = thread_sum(comparison, thread);
        if (excess_ns(&waits) >= least_ns && excess_ns(&waits) > excess_ns(&own))
            own = waits;
    }
    // Typical instances never run a suspended task's markers and loop frames, so those would all count as
    // rare.
    if (own.key.thread <= OWN_TASK_WAITS)
        return innermost_of_user(comparison, &own);
    cause = own.key.thread < OWN ? outermost_rare(comparison, &own) : NULL;
    return cause || excess_ns(&own) < least_cpu_ns ? cause : innermost(comparison, &own);
}

// Of frames with the same excess, the inner one says more.
static int compare_items(const void *left, const void *right)
{
    const struct item *a = left, *b = right;
    int64_t a_ns = (int64_t)excess_ns(a), b_ns = (int64_t)excess_ns(b);
    return a_ns != b_ns ? COMPARE(b_ns, a_ns) : COMPARE(depth_of(b), depth_of(a));
}

static const char *state_of(const struct item *item)
{
    int64_t thread = item->key.thread;
    if (item->is_off_cpu)
        return "other";
    if (thread <= BLOCKING)
        return wait_kind_names[BLOCKING - thread];
    if (thread <= OWN_TASK_WAITS)
        return task_wait_kind_names[OWN_TASK_WAITS - thread];
    return thread <= OWN_WAITS ? wait_kind_names[OWN_WAITS - thread] : "cpu";
}

static void put_item(const struct result *result, const struct item *item, struct table *out)
{
    const struct result_thread *thread = &result->threads.at[item->seen_on];
    table_add_row(out, 0, 0);
    table_put_label(out, &item->key.label);
    table_put_number(out, result->processes.at[thread->process].pid);
    table_put_text(out, thread->name);
    table_put_text(out, state_of(item));
    table_put_number(out, (int64_t)item->time_ns[INSTANCES_SLOW]);
    table_put_number(out, (int64_t)item->time_ns[INSTANCES_TYPICAL]);
    table_put_json(out, item->key.thread <= OWN && item->key.thread > BLOCKING ? "true" : "false");
    table_put_number(out, item->encloses);
}

static void mark_library_chains(struct comparison *comparison)
{
    vec_each (sum, &comparison->items) {
        const struct item *last =
            !sum->key.label.function && excess_ns(sum) > 0 ? innermost(comparison, sum) : NULL;
        for (size_t i = 0; last && i < comparison->items.count; i++) {
            struct item *item = &comparison->items.at[i];
            item->encloses |= holds(item, sum) && item != last && item->key.label.origin != ORIGIN_USER;
        }
    }
}

static void put_items(struct comparison *comparison, struct table *out)
{
    struct item *first = find_cause(comparison);
    mark_library_chains(comparison);
    vec_each (item, &comparison->items)
        if (!first && item->is_off_cpu && excess_ns(item) >= 1)
            first = item;
    if (first) {
        struct item sum = thread_sum(comparison, first->key.thread);
        vec_each (item, &comparison->items)
            item->encloses |= !first->is_off_cpu && holds(item, &sum) && depth_of(item) < depth_of(first);
        put_item(comparison->selection->result, first, out);
        first->key.label.function = NULL;
    }
    vec_sort(&comparison->items, compare_items);
    vec_each (item, &comparison->items)
        if (item->key.label.function && excess_ns(item) >= 1)
            put_item(comparison->selection->result, item, out);
}

static void put_instances(struct comparison *comparison, struct table *out)
{
    struct table *instances = NEW(struct table);
    out->appendix = instances;
    out->appendix_name = "instances";
    instance_add_columns(instances);
    table_add_column(instances, "median_s", COLUMN_SECONDS);
    table_add_internal_column(instances, "of", COLUMN_COUNT);
    vec_each (instance, &comparison->sets.of[INSTANCES_SLOW].instances) {
        instance_add_row(instances, comparison->selection->result, instance);
        table_put_number(instances, comparison->sets.median_ns);
        table_put_number(instances, comparison->sets.count);
    }
}

static void comparison_fini(struct comparison *comparison)
{
    instance_sets_fini(&comparison->sets);
    interner_fini(&comparison->keys);
    vec_fini(&comparison->items);
    interner_fini(&comparison->stack_keys);
    vec_fini(&comparison->stack_times);
}

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    if (selection->query->group_by & ~(unsigned)FRAME_KEYS)
        return error_wrong_call(err,
                                "outliers can be grouped by function, module, package, file, line or kind");
    SCOPED(comparison_fini) struct comparison comparison = {.selection = selection};
    if (!instance_sets_find(selection, &comparison.sets, err) ||
        !selection_scan(selection, COMPARED_EVENTS, add_event, &comparison, err))
        return false;
    vec_each (sum, &comparison.stack_times)
        add_frames(&comparison, sum);
    put_instances(&comparison, out);
    if (!comparison.sets.name)
        return true;
    if (!add_time_off_cpu(&comparison, err) || !machine_load_measure(selection, &comparison.load, err))
        return false;
    put_items(&comparison, out);
    return true;
}

static void keep_only_waits(struct shown_cell *cell)
{
    const char *state = shown_cell_text(cell, "state");
    if (strcmp(state, "cpu") == 0 || strcmp(state, "other") == 0)
        shown_cell_set(cell, "%s", "");
}

static void name_other_thread(struct shown_cell *cell)
{
    if (shown_cell_is_true(cell, "own"))
        shown_cell_set(cell, "%s", "");
}

static void name_other_thread_with_pid(struct shown_cell *cell)
{
    buffer_printf(&cell->text, ", pid %" PRId64, shown_cell_number(cell, "pid"));
    name_other_thread(cell);
}

static void choose_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    struct shown_rows all = {rows->selection, rows->table, rows->table->rows.count};
    bool needs_pid = layout_values_differ(&all, "pid");
    const struct shown_column shown[] = {
        {.name = "slow_s", .minus = "typical_s", .heading = "more", .style = STYLE_STRONG},
        {.name = "slow_s"},
        {.name = "typical_s"},
        {.name = "state",
         .heading = "wait",
         .style = STYLE_MARKER,
         .fit = FIT_LEFT,
         .adjust = keep_only_waits},
        {.as = AS_FUNCTION},
        {.as = AS_PLACE},
        {.name = "thread",
         .heading = "meanwhile, on",
         .style = STYLE_FAINT,
         .adjust = needs_pid ? name_other_thread_with_pid : name_other_thread},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static void choose_instance_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    range_layout_choose_instance_columns(rows, false, out);
}

static const struct layout layout = {
    .choose_columns = choose_columns,
    .usual_rows = 12,
    .noun = "row",
};

static const struct layout instance_layout = {
    .choose_columns = choose_instance_columns,
    .usual_rows = 5,
    .noun = "instance",
};

const struct view outliers_view = {
    .name = "outliers",
    .summary = "what the slowest instances of --range did more of than typical ones",
    .options = TAKES_RANGE | TAKES_SLOWEST,
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
    .layout = &layout,
    .appendix_layout = &instance_layout,
    .reads_ranges = true,
};
