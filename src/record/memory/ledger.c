#include "record/memory/ledger.h"

#include "common/base/clock.h"
#include "common/base/numbers.h"

#define PERIOD_NS (10 * MILLISECOND)
enum {
    SMALLEST_RISE = 4096,
    SMALLEST_TOUCHED_RISE = 1 << 20,
    PARTS_OF_THE_HIGHEST = 500,
    PARTS_OF_THE_PERIOD = 50
};

static inline struct cohort_state *changed(struct ledger *ledger, uint32_t id)
{
    struct cohort_state *cohort = &ledger->cohorts.at[id - 1];
    if (!cohort->has_changed)
        vec_push(&ledger->changed, id);
    cohort->has_changed = true;
    return cohort;
}

static void put_untouched(const struct ledger *ledger, struct event birth, int64_t more, int64_t less,
                          int64_t time_ns)
{
    struct heap_event row = {
        .event = birth, .freed = less, .age_ns = time_ns - birth.time_ns - birth.duration_ns};
    row.event.value = more;
    if (more != less)
        ledger->put(ledger->context, EVENT_HEAP_UNTOUCHED, &row);
}

static inline int64_t touched_bytes(const struct ledger *ledger)
{
    return ledger->bytes - ledger->untouched_bytes;
}

void ledger_end_slice(struct ledger *ledger)
{
    if (!ledger->changed.count)
        return;
    ledger->sliced_at_ns = MAX(ledger->now_ns, ledger->sliced_at_ns + MICROSECOND);
    vec_each (id, &ledger->changed) {
        struct cohort_state *cohort = &ledger->cohorts.at[*id - 1];
        struct event birth = cohort->row.event;
        cohort->row.age_ns = ledger->sliced_at_ns - birth.time_ns - birth.duration_ns;
        ledger->put(ledger->context, EVENT_HEAP, &cohort->row);
        put_untouched(ledger, birth, cohort->new_untouched, cohort->freed_untouched, ledger->sliced_at_ns);
        int64_t first_sliced_ns = cohort->first_sliced_ns ? cohort->first_sliced_ns : ledger->sliced_at_ns;
        birth.value = 0;
        *cohort = (struct cohort_state){
            .row.event = birth, .holders = cohort->holders, .first_sliced_ns = first_sliced_ns};
        if (!cohort->holders)
            vec_push(&ledger->spare, *id);
    }
    ledger->changed.count = 0;
    idmap_fini(&ledger->current);
    ledger->highest_bytes = MAX(ledger->highest_bytes, ledger->bytes);
    ledger->period_bytes = MAX(ledger->period_bytes, ledger->bytes);
    ledger->period_touched_bytes = MAX(ledger->period_touched_bytes, touched_bytes(ledger));
}

void ledger_advance(struct ledger *ledger, int64_t time_ns)
{
    if (time_ns >= ledger->period_end_ns) {
        ledger_end_slice(ledger);
        ledger->period_end_ns = time_ns + PERIOD_NS;
        ledger->period_bytes = ledger->bytes;
        ledger->period_touched_bytes = touched_bytes(ledger);
    }
    ledger->now_ns = MAX(ledger->now_ns, time_ns);
}

uint32_t ledger_begin_cohort(struct ledger *ledger, uint64_t key, struct event origin)
{
    uint32_t id =
        ledger->spare.count ? ledger->spare.at[--ledger->spare.count] : (uint32_t)ledger->cohorts.count + 1;
    origin.time_ns = ledger->now_ns;
    *vec_slot(&ledger->cohorts, id - 1) = (struct cohort_state){.row.event = origin};
    idmap_put(&ledger->current, key, id);
    return id;
}

void ledger_allocate(struct ledger *ledger, uint32_t id, struct weight weight)
{
    struct cohort_state *cohort = changed(ledger, id);
    cohort->holders++;
    cohort->row.event.duration_ns = ledger->now_ns - cohort->row.event.time_ns;
    cohort->row.event.value += weight.bytes;
    cohort->row.count += weight.count;
    cohort->row.allocated_spread += weight.spread;
    ledger->bytes += weight.bytes;
}

// A new peak must beat the old one by a margin, except at the free of a large block, since most peaks end
// with one.
static inline bool is_at_new_peak(const struct ledger *ledger, int64_t falls_by)
{
    if (ledger->bytes <= ledger->period_bytes)
        return false;
    int64_t margin = MAX(ledger->highest_bytes / PARTS_OF_THE_HIGHEST, SMALLEST_RISE);
    if (ledger->bytes > ledger->highest_bytes + (falls_by > 16 * margin ? 0 : margin))
        return true;
    int64_t period_margin = MAX(ledger->period_bytes / PARTS_OF_THE_PERIOD, SMALLEST_RISE);
    return ledger->bytes > ledger->period_bytes + period_margin;
}

// The touched bytes can peak while the total does not, if the heap has a far larger block that was never
// written to. So their peaks end a slice too.
static inline bool is_at_new_touched_peak(const struct ledger *ledger)
{
    int64_t margin = MAX(ledger->period_touched_bytes / PARTS_OF_THE_PERIOD, SMALLEST_TOUCHED_RISE);
    return touched_bytes(ledger) > ledger->period_touched_bytes + margin;
}

void ledger_free(struct ledger *ledger, uint32_t id, struct weight weight, int pieces_left)
{
    if (is_at_new_peak(ledger, weight.bytes) || is_at_new_touched_peak(ledger))
        ledger_end_slice(ledger);
    struct cohort_state *cohort = changed(ledger, id);
    cohort->holders += (uint32_t)(pieces_left - 1);
    cohort->row.freed += weight.bytes;
    cohort->row.freed_spread += weight.spread;
    cohort->freed_untouched += weight.untouched;
    ledger->bytes -= weight.bytes;
    ledger->untouched_bytes -= weight.untouched;
}

// The heap's size counts a block from the end of its first slice, so its untouched part must count from then.
void ledger_add_untouched(struct ledger *ledger, uint32_t id, int64_t bytes)
{
    struct cohort_state *cohort = &ledger->cohorts.at[id - 1];
    ledger->untouched_bytes += bytes;
    if (cohort->first_sliced_ns) {
        put_untouched(ledger, cohort->row.event, bytes, 0, cohort->first_sliced_ns);
        ledger->period_touched_bytes -= bytes;
    } else {
        cohort->new_untouched += bytes;
    }
}

void ledger_touch(struct ledger *ledger, uint32_t id, int64_t bytes, int64_t since_ns)
{
    struct cohort_state *cohort = &ledger->cohorts.at[id - 1];
    ledger->untouched_bytes -= bytes;
    if (cohort->first_sliced_ns)
        put_untouched(ledger, cohort->row.event, 0, bytes, MAX(since_ns, cohort->first_sliced_ns));
    else
        cohort->new_untouched -= bytes;
}

void ledger_fini(struct ledger *ledger)
{
    vec_fini(&ledger->cohorts);
    vec_fini(&ledger->spare);
    vec_fini(&ledger->changed);
    idmap_fini(&ledger->current);
}
