// The size of a set of processes is the sum of their shares, each its resident size less its overlap. The
// shares of only some of those who share a page add up to too little. So the size is also at least that of
// the largest process, which makes it right for a single one.
#include "analysis/measures/resident.h"

#include "common/base/alloc.h"

enum step_kind { SETS_SIZE, SETS_OVERLAP, ENDS };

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

struct summing {
    struct selection *selection;
    bool by_group, knows_overlap;
    VEC(struct step) steps;
    struct process_size *sizes; // by process
    id_vec listed;              // the processes that may have a size now
};

static void summing_fini(struct summing *summing)
{
    vec_fini(&summing->steps);
    vec_fini(&summing->listed);
    free(summing->sizes);
}

static void add_step(struct summing *summing, const struct event *event, enum step_kind kind)
{
    struct selection *selection = summing->selection;
    process_id process = selection->result->threads.at[event->thread].process;
    int64_t end_ns = selection->result->processes.at[process].end_ns;
    if (!groups_have_thread(&selection->groups, event->thread) || event->time_ns > end_ns)
        return;
    uint32_t series = summing->by_group ? groups_of_thread(&selection->groups, event->thread) : 0;
    vec_push(&summing->steps, {series, process, event->time_ns, event->value, kind});
    if (!summing->sizes[process].has_steps) // a change at its very end still counts
        vec_push(&summing->steps, {series, process, end_ns + 1, 0, ENDS});
    summing->sizes[process].has_steps = true;
    summing->knows_overlap |= kind == SETS_OVERLAP;
}

static void add_size(void *summing, const struct event *event)
{
    add_step(summing, event, SETS_SIZE);
}

static void add_overlap(void *summing, const struct event *event)
{
    add_step(summing, event, SETS_OVERLAP);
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

// It also takes the processes that have ended off the list.
static int64_t find_largest(struct summing *summing)
{
    int64_t largest = 0;
    size_t kept = 0;
    vec_each (process, &summing->listed) {
        struct process_size *size = &summing->sizes[*process];
        largest = MAX(largest, size->bytes);
        size->is_listed = size->bytes > 0;
        if (size->is_listed)
            summing->listed.at[kept++] = *process;
    }
    summing->listed.count = kept;
    return largest;
}

// Each series ends at 0, so the next begins there.
static void replay(struct summing *summing, struct levels *levels)
{
    int64_t shares = 0, largest = 0, level = 0;
    const struct step *end = summing->steps.at + summing->steps.count;
    vec_each (step, &summing->steps) {
        struct process_size *size = &summing->sizes[step->process];
        bool was_largest = size->bytes == largest;
        shares -= share_of(size);
        *(step->kind == SETS_OVERLAP ? &size->overlap_bytes : &size->bytes) = step->bytes;
        shares += share_of(size);
        if (!size->is_listed)
            vec_push(&summing->listed, step->process);
        size->is_listed = true;
        largest = was_largest && size->bytes < largest ? find_largest(summing) : MAX(largest, size->bytes);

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
    SCOPED(summing_fini)
    struct summing summing = {.selection = selection,
                              .by_group = by_group,
                              .sizes = alloc_zeroed(result->processes.count, sizeof *summing.sizes)};
    if (!result_scan(result, EVENT_RESIDENT, 0, selection->to_ns, add_size, &summing, err) ||
        !result_scan(result, EVENT_OVERLAP, 0, selection->to_ns, add_overlap, &summing, err))
        return false;
    vec_sort(&summing.steps, compare_steps);
    if (summing.steps.count)
        replay(&summing, levels);
    if (out_knows_overlap)
        *out_knows_overlap = summing.knows_overlap;
    return true;
}
