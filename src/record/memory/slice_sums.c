#include "record/memory/slice_sums.h"

#include "common/base/clock.h"
#include "common/base/numbers.h"

#define PERIOD_NS (10 * MILLISECOND)
enum {
    SMALLEST_RISE = 4096,
    SMALLEST_TOUCHED_RISE = 1 << 20,
    PARTS_OF_THE_HIGHEST = 500,
    PARTS_OF_THE_PERIOD = 50
};

static inline struct cohort_state *changed(struct slice_sums *slice_sums, uint32_t id)
{
    struct cohort_state *cohort = &slice_sums->cohorts.at[id - 1];
    if (!cohort->has_changed)
        vec_push(&slice_sums->changed, id);
    cohort->has_changed = true;
    return cohort;
}

static void put_untouched(const struct slice_sums *slice_sums, struct event birth, int64_t more, int64_t less,
                          int64_t time_ns)
{
    struct heap_event row = {
        .event = birth, .freed = less, .age_ns = time_ns - birth.time_ns - birth.duration_ns};
    row.event.value = more;
    if (more != less)
        slice_sums->put(slice_sums->context, EVENT_HEAP_UNTOUCHED, &row);
}

static inline int64_t touched_bytes(const struct slice_sums *slice_sums)
{
    return slice_sums->bytes - slice_sums->untouched_bytes;
}

void slice_sums_end_slice(struct slice_sums *slice_sums)
{
    if (!slice_sums->changed.count)
        return;
    slice_sums->sliced_at_ns = MAX(slice_sums->now_ns, slice_sums->sliced_at_ns + MICROSECOND);
    vec_each (id, &slice_sums->changed) {
        struct cohort_state *cohort = &slice_sums->cohorts.at[*id - 1];
        struct event birth = cohort->row.event;
        cohort->row.age_ns = slice_sums->sliced_at_ns - birth.time_ns - birth.duration_ns;
        slice_sums->put(slice_sums->context, EVENT_HEAP, &cohort->row);
        put_untouched(slice_sums, birth, cohort->new_untouched, cohort->freed_untouched,
                      slice_sums->sliced_at_ns);
        int64_t first_sliced_ns =
            cohort->first_sliced_ns ? cohort->first_sliced_ns : slice_sums->sliced_at_ns;
        birth.value = 0;
        *cohort = (struct cohort_state){
            .row.event = birth, .holders = cohort->holders, .first_sliced_ns = first_sliced_ns};
        if (!cohort->holders)
            vec_push(&slice_sums->spare, *id);
    }
    slice_sums->changed.count = 0;
    idmap_fini(&slice_sums->current);
    slice_sums->highest_bytes = MAX(slice_sums->highest_bytes, slice_sums->bytes);
    slice_sums->period_bytes = MAX(slice_sums->period_bytes, slice_sums->bytes);
    slice_sums->period_touched_bytes = MAX(slice_sums->period_touched_bytes, touched_bytes(slice_sums));
}

void slice_sums_advance(struct slice_sums *slice_sums, int64_t time_ns)
{
    if (time_ns >= slice_sums->period_end_ns) {
        slice_sums_end_slice(slice_sums);
        slice_sums->period_end_ns = time_ns + PERIOD_NS;
        slice_sums->period_bytes = slice_sums->bytes;
        slice_sums->period_touched_bytes = touched_bytes(slice_sums);
    }
    slice_sums->now_ns = MAX(slice_sums->now_ns, time_ns);
}

uint32_t slice_sums_begin_cohort(struct slice_sums *slice_sums, uint64_t key, struct event origin)
{
    uint32_t id = slice_sums->spare.count ? slice_sums->spare.at[--slice_sums->spare.count]
                                          : (uint32_t)slice_sums->cohorts.count + 1;
    origin.time_ns = slice_sums->now_ns;
    *vec_slot(&slice_sums->cohorts, id - 1) = (struct cohort_state){.row.event = origin};
    idmap_put(&slice_sums->current, key, id);
    return id;
}

void slice_sums_allocate(struct slice_sums *slice_sums, uint32_t id, struct weight weight)
{
    struct cohort_state *cohort = changed(slice_sums, id);
    cohort->holders++;
    cohort->row.event.duration_ns = slice_sums->now_ns - cohort->row.event.time_ns;
    cohort->row.event.value += weight.bytes;
    cohort->row.count += weight.count;
    cohort->row.allocated_spread += weight.spread;
    slice_sums->bytes += weight.bytes;
}

uint32_t slice_sums_allocate_earlier(struct slice_sums *slice_sums, uint64_t key, struct event origin,
                                     struct weight weight, uint32_t blocks)
{
    slice_sums_advance(slice_sums, origin.time_ns);
    uint32_t id = slice_sums_find(slice_sums, key);
    if (!id)
        id = slice_sums_begin_cohort(slice_sums, key, origin);
    slice_sums_allocate(slice_sums, id, weight);
    struct cohort_state *cohort = &slice_sums->cohorts.at[id - 1];
    cohort->holders += blocks - 1;
    cohort->row.event.time_ns = origin.time_ns;
    cohort->row.event.duration_ns = 0;
    return id;
}

// A new peak must beat the old one by a margin, except at the free of a large block, since most peaks end
// with one.
static inline bool is_at_new_peak(const struct slice_sums *slice_sums, int64_t falls_by)
{
    if (slice_sums->bytes <= slice_sums->period_bytes)
        return false;
    int64_t margin = MAX(slice_sums->highest_bytes / PARTS_OF_THE_HIGHEST, SMALLEST_RISE);
    if (slice_sums->bytes > slice_sums->highest_bytes + (falls_by > 16 * margin ? 0 : margin))
        return true;
    int64_t period_margin = MAX(slice_sums->period_bytes / PARTS_OF_THE_PERIOD, SMALLEST_RISE);
    return slice_sums->bytes > slice_sums->period_bytes + period_margin;
}

// The touched bytes can peak while the total does not, if the heap has a far larger block that was never
// written to. So their peaks end a slice too.
static inline bool is_at_new_touched_peak(const struct slice_sums *slice_sums)
{
    int64_t margin = MAX(slice_sums->period_touched_bytes / PARTS_OF_THE_PERIOD, SMALLEST_TOUCHED_RISE);
    return touched_bytes(slice_sums) > slice_sums->period_touched_bytes + margin;
}

void slice_sums_free(struct slice_sums *slice_sums, uint32_t id, struct weight weight, int pieces_left)
{
    if (is_at_new_peak(slice_sums, weight.bytes) || is_at_new_touched_peak(slice_sums))
        slice_sums_end_slice(slice_sums);
    struct cohort_state *cohort = changed(slice_sums, id);
    cohort->holders += (uint32_t)(pieces_left - 1);
    cohort->row.freed += weight.bytes;
    cohort->row.freed_spread += weight.spread;
    cohort->freed_untouched += weight.untouched;
    slice_sums->bytes -= weight.bytes;
    slice_sums->untouched_bytes -= weight.untouched;
}

// The heap's size counts a block from the end of its first slice, so its untouched part must count from then.
void slice_sums_add_untouched(struct slice_sums *slice_sums, uint32_t id, int64_t bytes)
{
    struct cohort_state *cohort = &slice_sums->cohorts.at[id - 1];
    slice_sums->untouched_bytes += bytes;
    if (cohort->first_sliced_ns) {
        put_untouched(slice_sums, cohort->row.event, bytes, 0, cohort->first_sliced_ns);
        slice_sums->period_touched_bytes -= bytes;
    } else {
        cohort->new_untouched += bytes;
    }
}

void slice_sums_touch(struct slice_sums *slice_sums, uint32_t id, int64_t bytes, int64_t since_ns)
{
    struct cohort_state *cohort = &slice_sums->cohorts.at[id - 1];
    slice_sums->untouched_bytes -= bytes;
    if (cohort->first_sliced_ns)
        put_untouched(slice_sums, cohort->row.event, 0, bytes, MAX(since_ns, cohort->first_sliced_ns));
    else
        cohort->new_untouched -= bytes;
}

void slice_sums_fini(struct slice_sums *slice_sums)
{
    vec_fini(&slice_sums->cohorts);
    vec_fini(&slice_sums->spare);
    vec_fini(&slice_sums->changed);
    idmap_fini(&slice_sums->current);
}
