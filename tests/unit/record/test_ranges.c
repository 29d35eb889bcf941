// The parts of the way from a push to a view that need no program: each against a plain model.
#include <math.h>

#include "analysis/engine/spans.h"
#include "analysis/measures/durations.h"
#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "common/base/idmap.h"
#include "common/base/numbers.h"
#include "record/core/tick_clock.h"
#include "unit.h"

TEST(a_map_with_removals_agrees_with_an_array)
{
    enum { KEYS = 300 };
    uint64_t seed = 1;
    uint32_t model[KEYS] = {0};
    SCOPED(idmap_fini) struct idmap map = {0};
    for (uint32_t step = 1; step < 20000; step++) {
        uint64_t key = random_below(&seed, KEYS);
        model[key] = random_below(&seed, 2) ? step : 0;
        if (model[key])
            idmap_put(&map, key, step);
        else
            idmap_remove(&map, key);
        size_t count = 0;
        for (uint64_t other = 0; step % 50 == 0 && other < KEYS; other++) {
            assert_int_equal(idmap_get(&map, other), model[other]);
            count += model[other] != 0;
        }
        assert_true(step % 50 || count == map.count);
    }
}

static void add_random_spans(span_set *spans, uint64_t *seed, uint64_t keys)
{
    for (uint64_t i = random_below(seed, 40); i > 0; i--) {
        int64_t start = (int64_t)random_below(seed, 200);
        spans_add(spans, (int64_t)random_below(seed, keys), start,
                  start + (int64_t)random_below(seed, i % 8 ? 10 : 100), 0);
    }
}

TEST(the_span_that_is_found_holds_the_time_and_began_last)
{
    for (uint64_t seed = 0; seed < 200000;) {
        SCOPED(drop_vec) span_set spans = {0};
        add_random_spans(&spans, &seed, 3);
        spans_seal(&spans);
        for (int64_t start = 0; start < 220; start++) {
            int64_t key = (int64_t)random_below(&seed, 3), end = start + (int64_t)random_below(&seed, 6),
                    latest = -1;
            vec_each (span, &spans)
                if (span->key == key && span->start_ns <= start && span->end_ns >= end)
                    latest = MAX(latest, span->start_ns);
            const struct span *found = spans_find(&spans, key, start, end);
            assert_int_equal(found ? found->start_ns : -1, latest);
            assert_true(!found || (found->key == key && found->end_ns >= end));
        }
    }
}

TEST(overlapping_spans_count_once)
{
    for (uint64_t seed = 0; seed < 50000;) {
        SCOPED(drop_vec) span_set spans = {0};
        bool covered[400] = {0};
        add_random_spans(&spans, &seed, 1);
        vec_each (span, &spans)
            memset(covered + span->start_ns, true, (size_t)(span->end_ns - span->start_ns));
        spans_merge(&spans);
        int64_t start = (int64_t)random_below(&seed, 200), end = start + (int64_t)random_below(&seed, 200),
                expected = 0;
        for (int64_t time = start; time < end; time++)
            expected += covered[time];
        assert_int_equal(spans_overlap_ns(&spans, start, end), expected);
    }
}

static int compare_durations(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

TEST(a_rank_is_that_of_the_sorted_values)
{
    for (uint64_t seed = 0; seed < 50000;) {
        SCOPED(drop_vec) VEC(int64_t) values = {0};
        SCOPED(durations_fini) struct durations durations = {0};
        for (uint64_t i = 1 + random_below(&seed, 200), spread = 1 + random_below(&seed, 300); i > 0; i--) {
            int64_t ns = 2 * (int64_t)random_below(&seed, spread),
                    count = 1 + (int64_t)random_below(&seed, 3);
            durations_add(&durations, ns, count);
            while (count--)
                vec_push(&values, ns);
        }
        size_t rank = random_below(&seed, values.count);
        int64_t found = durations_at(&durations, (int64_t)rank), median = durations_quantile(&durations, 0.5);
        vec_sort(&values, compare_durations);
        assert_int_equal(found, values.at[rank]);
        assert_int_equal(2 * median, values.at[values.count / 2] + values.at[(values.count - 1) / 2]);
    }
}

// The counter wraps in the bits that a block keeps, and its rate is slewed as NTP does to the clock.
TEST(ticks_follow_the_clock_without_a_step)
{
    uint64_t seed = 0;
    struct tick_reading now = {(UINT64_C(1) << 54) - 3 * SECOND, 5 * SECOND};
    struct tick_clock clock;
    tick_clock_start(&clock, true, now);
    for (int round = 0; round < 3000; round++) {
        now.time_ns += 20 * MILLISECOND;
        now.ticks += (uint64_t)llround(20e6 * 2.6 * (round < 1500 ? 1 : 1 + 2e-6));
        int64_t before_ns = tick_clock_time(&clock, now.ticks);
        tick_clock_calibrate(
            &clock, (struct tick_reading){now.ticks, now.time_ns + (int64_t)random_below(&seed, 40)});
        int64_t after_ns = tick_clock_time(&clock, now.ticks & ((UINT64_C(1) << 54) - 1));
        assert_true(round == 0 || llabs(after_ns - before_ns) <= 2);
        assert_true(llabs(after_ns - (now.time_ns - 5 * SECOND)) < 5 * MICROSECOND);
    }
}

RUN_TESTS(cmocka_unit_test(a_map_with_removals_agrees_with_an_array),
          cmocka_unit_test(the_span_that_is_found_holds_the_time_and_began_last),
          cmocka_unit_test(overlapping_spans_count_once),
          cmocka_unit_test(a_rank_is_that_of_the_sorted_values),
          cmocka_unit_test(ticks_follow_the_clock_without_a_step))
