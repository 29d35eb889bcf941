// A process's overlap is the part of its resident size that is counted for other processes, and the rest is
// its share. The size of a set of processes is the sum of their shares. If the set has only some of those who
// share a page, that sum is too small. So the size is also at least that of the largest process, which makes
// it right for a single one.
#include "analysis/measures/resident.h"

#include "common/base/alloc.h"

enum step_kind { SETS_SIZE, SETS_OVERLAP, ENDS };

// A new reading of one process, or its end.
struct step {
    uint32_t series;
    process_id process;
    int64_t time_ns, bytes;
    enum step_kind kind;
};

struct process_size {
    int64_t bytes, overlap_bytes;
    bool has_steps, is_listed;
};

struct state {
    struct selection *selection;
    bool by_group, knows_overlap;
    VEC(struct step) steps;
    struct process_size *sizes; // by process
    id_vec listed;              // the processes that may have a size now
};

static void state_fini(struct state *state)
{
    vec_fini(&state->steps);
    vec_fini(&state->listed);
    free(state->sizes);
}

static void add_step(struct state *state, const struct event *event, enum step_kind kind)
{
    struct selection *selection = state->selection;
    process_id process = selection->result->threads.at[event->thread].process;
    int64_t end_ns = selection->result->processes.at[process].end_ns;
    if (!groups_have_thread(&selection->groups, event->thread) || event->time_ns > end_ns)
        return;
    uint32_t series = state->by_group ? groups_of_thread(&selection->groups, event->thread) : 0;
    vec_push(&state->steps, {series, process, event->time_ns, event->value, kind});
    if (!state->sizes[process].has_steps) // a change at its very end still counts
        vec_push(&state->steps, {series, process, end_ns + 1, 0, ENDS});
    state->sizes[process].has_steps = true;
    state->knows_overlap |= kind == SETS_OVERLAP;
}

static void add_size(void *state, const struct event *event)
{
    add_step(state, event, SETS_SIZE);
}

static void add_overlap(void *state, const struct event *event)
{
    add_step(state, event, SETS_OVERLAP);
}

static int compare_steps(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    return a->series != b->series ? COMPARE(a->series, b->series) : COMPARE(a->time_ns, b->time_ns);
}

static int64_t share_of(const struct process_size *size)
{
    return MAX(size->bytes - size->overlap_bytes, 0);
}

// Returns the largest size of a process. Also takes the processes that have ended off the list.
static int64_t find_largest(struct state *state)
{
    int64_t largest = 0;
    size_t kept = 0;
    vec_each (process, &state->listed) {
        struct process_size *size = &state->sizes[*process];
        largest = MAX(largest, size->bytes);
        size->is_listed = size->bytes > 0;
        if (size->is_listed)
            state->listed.at[kept++] = *process;
    }
    state->listed.count = kept;
    return largest;
}

// Turns the sorted steps into changes of the total. Each series ends at a size of 0, so the next can begin
// from there.
static void replay(struct state *state, struct levels *levels)
{
    int64_t shares = 0, largest = 0, level = 0;
    const struct step *end = state->steps.at + state->steps.count;
    vec_each (step, &state->steps) {
        struct process_size *size = &state->sizes[step->process];
        bool was_largest = size->bytes == largest;
        shares -= share_of(size);
        if (step->kind == SETS_OVERLAP)
            size->overlap_bytes = step->bytes;
        else
            size->bytes = step->bytes;
        shares += share_of(size);
        if (!size->is_listed)
            vec_push(&state->listed, step->process);
        size->is_listed = true;
        largest = was_largest && size->bytes < largest ? find_largest(state) : MAX(largest, size->bytes);

        bool is_last_of_moment = step + 1 == end || compare_steps(step, step + 1) != 0;
        if (is_last_of_moment) {
            vec_push(&levels->changes, {step->time_ns, MAX(shares, largest) - level, step->series});
            level = MAX(shares, largest);
        }
    }
}

bool resident_read_levels(struct levels *levels, struct selection *selection, bool by_group,
                          bool *out_knows_overlap, struct error *err)
{
    struct result *result = selection->result;
    SCOPED(state_fini)
    struct state state = {.selection = selection,
                          .by_group = by_group,
                          .sizes = alloc_zeroed(result->processes.count, sizeof *state.sizes)};
    if (!result_scan(result, EVENT_RESIDENT, 0, selection->to_ns, add_size, &state, err) ||
        !result_scan(result, EVENT_OVERLAP, 0, selection->to_ns, add_overlap, &state, err))
        return false;
    vec_sort(&state.steps, compare_steps);
    if (state.steps.count)
        replay(&state, levels);
    if (out_knows_overlap)
        *out_knows_overlap = state.knows_overlap;
    return true;
}
