#include "common/base/clock.h"
#include "record/memory/live_heap.h"
#include "target/agent/heap/countdown.c" // NOLINT(bugprone-suspicious-include): the agent is no library to link to
#include "unit.h"

enum { PAGE = 4096, PLACES = 300, STEPS = 200000 };

struct replay {
    int64_t allocated, bytes, peak, sliced_ns, rows;
};

static void end_slice(struct replay *replay)
{
    replay->peak = MAX(replay->peak, replay->bytes);
}

static void take_row(void *context, enum event_kind kind, const struct heap_event *row)
{
    assert_int_equal(kind, EVENT_HEAP);
    struct replay *replay = context;
    int64_t sliced_ns = row->event.time_ns + row->event.duration_ns + row->age_ns;
    assert_true(sliced_ns >= replay->sliced_ns && row->age_ns >= 0);
    if (sliced_ns > replay->sliced_ns)
        end_slice(replay);
    replay->sliced_ns = sliced_ns;
    replay->allocated += row->event.value;
    replay->bytes += row->event.value - row->freed;
    replay->rows++;
}

static struct live_heap new_heap(struct replay *replay)
{
    return (struct live_heap){
        .slice_sums = {.put = take_row, .context = replay}, .interval = HEAP_EXACT, .page_size = PAGE};
}

static void add(struct live_heap *heap, uint64_t address, uint64_t size, enum wire_source source)
{
    struct wire_allocation allocation = {.address = address, .size = size, .source = source};
    if (!live_heap_admit(heap, &allocation))
        return;
    uint32_t cohort = slice_sums_find(&heap->slice_sums, size % 3);
    live_heap_add(heap, &allocation,
                  cohort ? cohort : slice_sums_begin_cohort(&heap->slice_sums, size % 3, (struct event){0}));
}

static void part(struct live_heap *heap, enum wire_free_kind free_kind, uint64_t address, uint64_t size)
{
    live_heap_take_free(heap, &(struct wire_free){.address = address, .size = size, .free_kind = free_kind});
}

static void finish(struct live_heap *heap, struct replay *replay)
{
    slice_sums_end_slice(&heap->slice_sums);
    end_slice(replay);
    assert_int_equal(heap->slice_sums.spare.count, heap->slice_sums.cohorts.count);
    live_heap_fini(heap);
}

TEST(few_rows_keep_the_sums_and_the_peak_of_any_blocks)
{
    for (uint64_t run = 0; run < 4; run++) {
        struct replay replay = {0};
        struct live_heap heap = new_heap(&replay);
        uint64_t seed = run << 32, sizes[PLACES] = {0};
        int64_t allocated = 0, bytes = 0, peak = 0;
        for (int64_t step = 0; step < STEPS; step++) {
            uint64_t place = random_below(&seed, PLACES), address = (place + 1) << 24,
                     size = 1 + random_below(&seed, run % 2 ? 3 << 20 : 5000);
            slice_sums_advance(&heap.slice_sums, step * MICROSECOND);
            bool fails = random_below(&seed, 10) == 0, moves = fails || random_below(&seed, 2);
            part(&heap, moves ? WIRE_MOVING_BLOCK : WIRE_FREED, address, 0);
            if (moves)
                part(&heap, fails ? WIRE_NOT_MOVED : WIRE_MOVED, address, 0);
            if (fails)
                continue;
            if (moves)
                add(&heap, address, size, WIRE_FROM_ALLOCATOR);
            bytes -= (int64_t)sizes[place];
            bytes += (int64_t)(sizes[place] = moves ? size : 0);
            allocated += (int64_t)sizes[place];
            peak = MAX(peak, bytes);
            assert_int_equal(heap.slice_sums.bytes, bytes);
        }
        for (uint64_t place = 0; place < PLACES; place++)
            part(&heap, WIRE_FREED, (place + 1) << 24, 0);
        finish(&heap, &replay);
        assert_true(replay.allocated == allocated && replay.bytes == 0 && replay.rows < STEPS / 20);
        assert_in_range(replay.peak, peak - MAX(peak / 500, 4096), peak);
    }
}

TEST(mappings_can_be_cut_replaced_and_moved_anywhere)
{
    struct replay replay = {0};
    struct live_heap heap = new_heap(&replay);
    enum { NONE, MAPPED, RESERVED } pages[PLACES + 32] = {NONE};
    uint64_t seed = 0;
    for (int64_t step = 0; step < STEPS / 10; step++) {
        uint64_t first = 1 + random_below(&seed, PLACES), count = 1 + random_below(&seed, 30),
                 kind = random_below(&seed, 4);
        slice_sums_advance(&heap.slice_sums, step * 10 * MICROSECOND);
        if (kind > RESERVED) { // one page onto itself, or a failure
            part(&heap, WIRE_MOVING_MAPPING, first * PAGE, count % 2 ? PAGE : count * PAGE);
            if (count % 2)
                add(&heap, first * PAGE, PAGE, WIRE_FROM_REMAPPING);
            part(&heap, count % 2 ? WIRE_MOVED : WIRE_NOT_MOVED, first * PAGE, PAGE);
        } else if (kind == NONE) {
            part(&heap, WIRE_UNMAPPED, first * PAGE, count * PAGE - 1);
        } else {
            add(&heap, first * PAGE, count * PAGE,
                kind == MAPPED ? WIRE_FROM_MAPPING : WIRE_FROM_RESERVATION);
        }
        int64_t bytes[3] = {0};
        for (uint64_t page = 0; page < COUNT_OF(pages); page++)
            bytes[pages[page] = kind <= RESERVED && page - first < count ? kind : pages[page]] += PAGE;
        assert_true(heap.slice_sums.bytes == bytes[MAPPED] && heap.reserved_bytes == bytes[RESERVED]);
    }
    part(&heap, WIRE_UNMAPPED, 0, 1 << 30);
    finish(&heap, &replay);
    assert_int_equal(replay.bytes, 0);
}

TEST(sampled_sums_are_unbiased_and_within_their_stated_error)
{
    enum { INTERVAL = 4096, RUNS = 400, TURNS = 3000 };
    static const int64_t sizes[] = {24, 1000, INTERVAL - 1024, INTERVAL - 1, 1, INTERVAL};
    double sums[COUNT_OF(sizes)] = {0};
    int misses = 0;
    for (uint64_t run = 0; run < RUNS; run++) {
        struct countdown countdown;
        countdown_begin(&countdown, run, INTERVAL);
        int64_t error = 0, spread = 0;
        for (size_t turn = 0; turn < TURNS * COUNT_OF(sizes); turn++) {
            int64_t size = sizes[turn % COUNT_OF(sizes)];
            struct weight weight = {0};
            if ((uint64_t)size < countdown.left)
                countdown.left -= (uint64_t)size;
            else if (countdown_chooses(&countdown, (uint64_t)size, INTERVAL))
                weight = weight_of(size, INTERVAL);
            sums[turn % COUNT_OF(sizes)] += (double)weight.bytes / (double)size;
            error += weight.bytes - size;
            spread += weight.spread;
        }
        misses += error * error > 9 * spread * INTERVAL;
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_true(
            fabs(sums[i] / RUNS / TURNS - 1) <=
            (sizes[i] == INTERVAL ? 0 : 4 * sqrt((double)INTERVAL / (double)sizes[i] / RUNS / TURNS)));
    assert_in_range(misses, 0, 5);
}

RUN_TESTS(cmocka_unit_test(few_rows_keep_the_sums_and_the_peak_of_any_blocks),
          cmocka_unit_test(mappings_can_be_cut_replaced_and_moved_anywhere),
          cmocka_unit_test(sampled_sums_are_unbiased_and_within_their_stated_error))
