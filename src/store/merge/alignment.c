// Puts the result files of a merge, its "parts", on one time axis. The parts of one host share its monotonic
// clock, and so need no aligning. Between hosts the wall clocks decide, with the error that each kernel
// states for its own. With --align, the ends of an NVTX range that all hosts leave together, such as a
// barrier, decide instead.
#include "common/base/text.h"
#include "store/merge/parts.h"

enum { FEWEST_ENDS = 3 };
#define LONGEST_SHIFT_NS (INT64_C(1) << 54)

typedef VEC(int64_t) time_vec;

struct ending {
    const struct result *result;
    const char *pattern;
    wide_thread_id thread; // the first that has the range
    time_vec *ends;
};

static void add_end(void *context, const struct range_event *instance)
{
    struct ending *ending = context;
    const struct result *result = ending->result;
    const struct result_range *range = &result->ranges.at[result_range_of(result, instance)];
    if (instance->unfinished || (ending->thread && instance->thread != ending->thread) ||
        !text_matches_range(ending->pattern, range->domain, range->name))
        return;
    ending->thread = instance->thread;
    vec_push(ending->ends, instance->time_ns + instance->duration_ns);
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static bool read_ends(const struct part *part, const char *range, time_vec *out, struct error *err)
{
    SCOPED(drop_result) struct result *result = NULL;
    if (!result_open(part->path, &result, err) ||
        !result_scan_ranges(result, EVENT_RANGE, 0, INT64_MAX, add_end,
                            &(struct ending){result, range, 0, out}, err))
        return false;
    vec_sort(out, compare_times);
    return out->count >= FEWEST_ENDS ||
           error_set(err, "--align needs at least %d instances of '%s', and %s has %zu", FEWEST_ENDS, range,
                     part->path, out->count);
}

// Pairs each end of the range in `part` with the same end in `first`. The median of their differences is the
// shift. The error is the 90th percentile of the distances from that median.
static bool align_by_ends(const struct part *first, const time_vec *first_ends, struct part *part,
                          const char *range, int64_t *error_ns, struct error *err)
{
    SCOPED(drop_vec) time_vec gaps = {0};
    if (!read_ends(part, range, &gaps, err))
        return false;
    if (gaps.count != first_ends->count || !gaps.at || !first_ends->at)
        return error_set(err, "--align needs equally many instances of '%s', but %s has %zu and %s has %zu",
                         range, first->path, first_ends->count, part->path, gaps.count);
    for (size_t i = 0; i < gaps.count; i++)
        gaps.at[i] = first_ends->at[i] - gaps.at[i];
    vec_sort(&gaps, compare_times);
    int64_t median_ns = gaps.at[gaps.count / 2];
    vec_each (gap, &gaps)
        *gap = llabs(*gap - median_ns);
    vec_sort(&gaps, compare_times);
    part->shift_ns = first->shift_ns + median_ns;
    *error_ns = gaps.at[gaps.count * 9 / 10];
    return true;
}

// The largest error between any two hosts, whose clocks can be off in opposite directions.
static int64_t sum_of_two_largest(time_vec *errors)
{
    if (errors->count < 2)
        return 0;
    vec_sort(errors, compare_times);
    if (errors->at[0] == RESULT_ABSENT)
        return RESULT_ABSENT;
    return errors->at[errors->count - 1] + errors->at[errors->count - 2];
}

// Each shift is first measured from the start of the first part, and may be negative. At the end all are
// moved, so that the part that began earliest has the shift 0.
bool parts_align(struct parts *parts, const char *range, struct error *err)
{
    SCOPED(drop_vec) time_vec errors = {0}, ends = {0};
    const struct part *first = parts->all.at;
    int64_t earliest_ns = 0, inner_error_ns = 0;
    if (range && !read_ends(first, range, &ends, err))
        return false;
    vec_each (part, &parts->all) {
        if (inner_error_ns < 0 || part->clock_error_ns < 0)
            inner_error_ns = RESULT_ABSENT;
        else
            inner_error_ns = MAX(inner_error_ns, part->clock_error_ns);
        if (!parts_is_first_of_clock(parts, part))
            continue;
        int64_t error_ns = range ? 0 : part->utc_error_ns;
        part->shift_ns = part->start_unix_ns - first->start_unix_ns;
        if (range && part != first && !align_by_ends(first, &ends, part, range, &error_ns, err))
            return false;
        vec_push(&errors, error_ns);
        for (struct part *other = part; other < first + parts->all.count; other++) {
            if (!part_shares_clock(part, other))
                continue;
            other->shift_ns = part->shift_ns + (other->clock_start_ns - part->clock_start_ns);
            earliest_ns = MIN(earliest_ns, other->shift_ns);
            if (llabs(other->shift_ns) > LONGEST_SHIFT_NS)
                return error_set(err, "%s and %s began months apart; for clocks that differ, see --align",
                                 first->path, other->path);
        }
    }
    vec_each (part, &parts->all)
        part->shift_ns -= earliest_ns;
    parts->start_unix_ns = first->start_unix_ns + earliest_ns;
    parts->clock_count = (int64_t)errors.count;
    int64_t error_ns = sum_of_two_largest(&errors);
    parts->error_ns =
        MIN(error_ns, inner_error_ns) < 0 ? RESULT_ABSENT : error_ns + MIN(inner_error_ns, LONGEST_SHIFT_NS);
    return true;
}
