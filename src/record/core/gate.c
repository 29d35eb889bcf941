#include "record/core/gate.h"

#include <string.h>

#include "common/base/clock.h"

enum { BATCH = 4096, MOST_HELD = 1 << 17 };
#define LONGEST_WAIT_NS (100 * MILLISECOND)

bool gate_is_open(const struct gate *gate)
{
    return gate->windows.count && gate->windows.at[gate->windows.count - 1].end_ns == INT64_MAX;
}

bool gate_capture_is_over(const struct gate *gate)
{
    return gate->options.count && gate->triggers - gate->options.skip >= gate->options.count &&
           !gate->holding.count;
}

// Opens or closes a window to match the present state, and writes the pause that this ends or begins.
static void update_windows(struct gate *gate, int64_t time_ns)
{
    bool open = !gate->paused && (!gate->options.has_trigger || gate->holding.count);
    struct gate_window *last = gate->windows.count ? &gate->windows.at[gate->windows.count - 1] : NULL;
    if (open && !gate_is_open(gate)) {
        if (last || time_ns)
            store_put(gate->writer, STORE_PAUSES, STORE_INTEGER(last ? last->end_ns : 0),
                      STORE_INTEGER(time_ns));
        vec_push(&gate->windows, {time_ns, INT64_MAX});
    } else if (!open && (gate_is_open(gate) || !last)) {
        if (last)
            last->end_ns = time_ns;
        store_put(gate->writer, STORE_PAUSES, STORE_INTEGER(last ? time_ns : 0), STORE_TEXT(NULL));
    }
}

void gate_init(struct gate *gate, struct store_writer *writer, struct gate_options options)
{
    *gate = (struct gate){.writer = writer, .options = options, .paused = options.start_paused};
    vec_reserve(&gate->passed, BATCH);
    update_windows(gate, 0);
}

void gate_change(struct gate *gate, int64_t time_ns, enum gate_change change, uint64_t instance)
{
    vec_push(&gate->steps, {time_ns, instance, gate->step_count++, change});
}

static void apply_change(struct gate *gate, const struct gate_step *step)
{
    gate->settled_ns = MAX(step->time_ns, gate->settled_ns);
    int64_t time_ns = gate->settled_ns;
    if (step->change == GATE_TRIGGER_BEGINS) {
        int64_t number = gate->triggers++ - gate->options.skip;
        if (number >= 0 && (!gate->options.count || number < gate->options.count))
            idmap_put(&gate->holding, step->instance, 1);
    } else if (step->change == GATE_TRIGGER_ENDS) {
        idmap_remove(&gate->holding, step->instance);
    } else {
        gate->paused_since_ns = gate->paused ? gate->paused_since_ns : time_ns;
        gate->paused = step->change == GATE_PAUSE;
    }
    if (gate->windows.count || !gate->paused)
        update_windows(gate, time_ns);
}

static int compare_steps(const void *left, const void *right)
{
    const struct gate_step *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->order, b->order);
}

static void apply_changes(struct gate *gate, int64_t time_ns)
{
    size_t taken = 0;
    vec_sort(&gate->steps, compare_steps);
    for (; taken < gate->steps.count && gate->steps.at[taken].time_ns <= time_ns; taken++)
        apply_change(gate, &gate->steps.at[taken]);
    vec_drop_first(&gate->steps, taken);
}

static size_t first_window_after(const struct gate *gate, int64_t time_ns)
{
    size_t low = 0;
    for (size_t high = gate->windows.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (gate->windows.at[middle].end_ns > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

bool gate_lets_through(const struct gate *gate, int64_t start_ns, int64_t end_ns)
{
    size_t index = first_window_after(gate, start_ns);
    return index < gate->windows.count && gate->windows.at[index].start_ns < MAX(end_ns, start_ns + 1);
}

void gate_forget_before(struct gate *gate, int64_t time_ns)
{
    size_t old = MIN(first_window_after(gate, time_ns), MAX(gate->windows.count, 1) - 1);
    vec_drop_first(&gate->windows, old);
}

static void pass_event(struct gate *gate, enum event_kind kind, union any_event row)
{
    struct event event = row.event;
    int64_t end_ns = event.time_ns + event.duration_ns, inside_ns = 0, last_ns = 0;
    // A cohort is a group of heap blocks.
    if (event_is_of_cohort(kind)) {
        if (gate_lets_through(gate, end_ns, end_ns))
            store_put_events(gate->writer, kind, &row, 1);
        return;
    }
    if (!gate_lets_through(gate, event.time_ns, end_ns))
        return;
    size_t first = first_window_after(gate, event.time_ns);
    for (size_t i = first; i < gate->windows.count && gate->windows.at[i].start_ns < end_ns; i++) {
        last_ns = MIN(gate->windows.at[i].end_ns, end_ns);
        inside_ns += last_ns - MAX(gate->windows.at[i].start_ns, event.time_ns);
    }
    if (inside_ns < event.duration_ns) {
        event.value = part_of(event.value, inside_ns, event.duration_ns);
        event.time_ns = MAX(event.time_ns, gate->windows.at[first].start_ns);
        event.duration_ns = last_ns - event.time_ns;
    }
    row.event = event;
    store_put_events(gate->writer, kind, &row, 1);
}

static void hand_over_ranges(struct gate *gate)
{
    store_put_events(gate->writer, EVENT_RANGE, gate->passed.at, gate->passed.count);
    gate->passed.count = 0;
}

static inline void pass_next_range(struct gate *gate)
{
    if (++gate->passed.count == BATCH)
        hand_over_ranges(gate);
}

// Filters the oldest held events, ranges and counter values, and passes them on. The arguments say how many
// of each.
static void release(struct gate *gate, size_t events, size_t ranges, size_t counts)
{
    for (size_t i = 0; i < events; i++)
        pass_event(gate, gate->events.at[i].kind, gate->events.at[i].row);
    for (const struct range_event *range = gate->ranges.at; ranges && range < gate->ranges.at + ranges;
         range++) {
        *gate_next_range(gate) = *range;
        if (gate_lets_through(gate, range->time_ns, range->time_ns + range->duration_ns))
            pass_next_range(gate);
    }
    size_t kept = 0;
    for (size_t i = 0; i < counts; i++)
        if (gate_lets_through(gate, gate->counts.at[i].time_ns, 0))
            gate->counts.at[kept++] = gate->counts.at[i];
    store_put_events(gate->writer, EVENT_COUNTER, gate->counts.at, kept);
    vec_drop_first(&gate->events, events);
    vec_drop_first(&gate->ranges, ranges);
    vec_drop_first(&gate->counts, counts);
    gate->old_events -= MIN(events, gate->old_events);
    gate->old_ranges -= MIN(ranges, gate->old_ranges);
    gate->old_counts -= MIN(counts, gate->old_counts);
}

void gate_put_event(struct gate *gate, enum event_kind kind, const struct event *event)
{
    struct held_event held = {.kind = kind};
    memcpy(&held.row, event, event_width(kind) * sizeof(int64_t));
    vec_push(&gate->events, held);
}

// Ranges can be too many to hold. As long as there has been no pause and no trigger, they go straight
// through.
void gate_put_range(struct gate *gate)
{
    if (!gate->step_count && gate->windows.count) {
        pass_next_range(gate);
        return;
    }
    const struct range_event *range = gate_next_range(gate);
    vec_push(&gate->ranges, *range);
    if (gate->ranges.count >= MOST_HELD) {
        apply_changes(gate, range->time_ns + range->duration_ns);
        release(gate, 0, gate->ranges.count, 0);
    }
}

void gate_put_count(struct gate *gate, const struct range_event *count)
{
    vec_push(&gate->counts, *count);
}

void gate_settle(struct gate *gate, int64_t time_ns)
{
    apply_changes(gate, time_ns);
    release(gate, gate->old_events, gate->old_ranges, gate->old_counts);
    gate->old_events = gate->events.count;
    gate->old_ranges = gate->ranges.count;
    gate->old_counts = gate->counts.count;
    if (time_ns - gate->passed_at_ns > LONGEST_WAIT_NS) {
        gate->passed_at_ns = time_ns;
        hand_over_ranges(gate);
    }
}

void gate_flush(struct gate *gate)
{
    apply_changes(gate, INT64_MAX);
    release(gate, gate->events.count, gate->ranges.count, gate->counts.count);
    hand_over_ranges(gate);
}

void gate_fini(struct gate *gate)
{
    idmap_fini(&gate->holding);
    vec_fini(&gate->steps);
    vec_fini(&gate->windows);
    vec_fini(&gate->events);
    vec_fini(&gate->ranges);
    vec_fini(&gate->counts);
    vec_fini(&gate->passed);
}
