// Simulates loops of equal parts that sleep at random, under ticks alone and beside a perf event.
#include <math.h>

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "record/cpu/cpu_ledger.h"
#include "record/cpu/thread_groups.h"
#include "unit.h"

#define TICK_NS (4 * MILLISECOND)
#define STEP_NS (50 * MICROSECOND)
#define PERF_PERIOD_NS (79 * STEP_NS)

enum { PARTS = 4, UNSAMPLED = PARTS };

struct simulation {
    struct cpu_ledger ledger;
    int64_t clock_ns, until_tick_ns;
    int64_t paid_ns[PARTS + 1]; // by stack
};

static void add(struct simulation *run, const struct cpu_claim *payment)
{
    assert_true(payment->cpu_ns > 0);
    run->paid_ns[payment->stack] += payment->cpu_ns;
}

static void sample(struct simulation *run, uint32_t part, enum sample_source source, int64_t weight_ns)
{
    cpu_ledger_advance(&run->ledger, run->clock_ns);
    run->paid_ns[UNSAMPLED] += cpu_ledger_take_missed(&run->ledger, weight_ns);
    run->paid_ns[part] += cpu_ledger_pay_sample(
        &run->ledger, (struct cpu_claim){.cpu_ns = weight_ns, .stack = part, .source = source});
    for (struct cpu_claim payment; cpu_ledger_pay_owed(&run->ledger, &payment);)
        add(run, &payment);
    assert_true(run->ledger.paid_ns <= run->clock_ns);
}

// Beside a perf event, the first two parts are system calls.
static void run_burst(struct simulation *run, int64_t part_ns, bool has_perf_event, uint64_t *seed)
{
    run->until_tick_ns = STEP_NS * (1 + (int64_t)random_below(seed, TICK_NS / STEP_NS));
    for (uint32_t part = 0; part < PARTS; part++) {
        bool is_in_kernel = part < 2;
        for (int64_t done_ns = 0; done_ns < part_ns; done_ns += STEP_NS) {
            run->clock_ns += STEP_NS;
            if (has_perf_event && !is_in_kernel && run->clock_ns % PERF_PERIOD_NS == 0)
                sample(run, part, SAMPLE_BY_PERF_EVENT, PERF_PERIOD_NS);
            if ((run->until_tick_ns -= STEP_NS) > 0)
                continue;
            run->until_tick_ns = TICK_NS;
            if (!has_perf_event || is_in_kernel)
                sample(run, part, has_perf_event ? SAMPLE_BY_KERNEL_TICK : SAMPLE_BY_TICK, TICK_NS);
        }
    }
}

static void end(struct simulation *run, struct thread_groups *groups)
{
    struct cpu_claim payment;
    cpu_ledger_advance(&run->ledger, run->clock_ns);
    while (cpu_ledger_pay_owed_in_part(&run->ledger, &payment))
        add(run, &payment);
    struct thread_group *group = thread_groups_find(groups, 1, &run->ledger, run->clock_ns);
    if (group && thread_group_settle(group, &run->ledger, &payment))
        add(run, &payment);
    while (cpu_ledger_pay_unclaimed(&run->ledger, &payment))
        add(run, &payment);
    run->paid_ns[UNSAMPLED] += cpu_ledger_take(&run->ledger, INT64_MAX);
    assert_int_equal(run->ledger.paid_ns, run->clock_ns);
    cpu_ledger_fini(&run->ledger);
}

// Chance explains about 0.3 points of a share here.
static void assert_equal_shares(const struct simulation *run, int64_t total_ns)
{
    int64_t sampled_ns = 0;
    for (int part = 0; part < PARTS; part++)
        sampled_ns += run->paid_ns[part];
    assert_int_equal(sampled_ns + run->paid_ns[UNSAMPLED], total_ns);
    assert_true(run->paid_ns[UNSAMPLED] < total_ns / 50);
    for (int part = 0; part < PARTS; part++)
        assert_true(fabs((double)run->paid_ns[part] / (double)sampled_ns - 1.0 / PARTS) < 0.012);
}

static const int64_t lengths_of_parts[] = {6 * STEP_NS, 14 * STEP_NS, 30 * STEP_NS, 50 * STEP_NS,
                                           110 * STEP_NS};
#define TOTAL_NS (100 * SECOND)

TEST(equal_parts_of_a_loop_get_equal_shares_and_the_total_is_exact)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < 2 * COUNT_OF(lengths_of_parts); i++) {
        struct simulation run = {0};
        struct thread_groups groups = {0};
        cpu_ledger_begin(&run.ledger, TICK_NS, 0);
        while (run.clock_ns < TOTAL_NS)
            run_burst(&run, lengths_of_parts[i / 2], i % 2, &seed);
        end(&run, &groups);
        assert_equal_shares(&run, run.clock_ns);
    }
}

TEST(so_do_those_of_many_short_threads)
{
    uint64_t seed = 2;
    for (size_t i = 0; i < COUNT_OF(lengths_of_parts); i++) {
        struct simulation run = {0};
        struct thread_groups groups = {0};
        int64_t total_ns = 0;
        for (; total_ns < TOTAL_NS; total_ns += run.clock_ns) {
            cpu_ledger_begin(&run.ledger, TICK_NS, run.clock_ns = 0);
            run_burst(&run, lengths_of_parts[i], false, &seed);
            end(&run, &groups);
        }
        assert_equal_shares(&run, total_ns);
        thread_groups_fini(&groups);
    }
}

TEST(a_long_gap_is_unsampled_and_goes_to_no_later_sample)
{
    struct simulation run = {.clock_ns = 100 * TICK_NS};
    cpu_ledger_begin(&run.ledger, TICK_NS, 0);
    sample(&run, 0, SAMPLE_BY_TICK, TICK_NS);

    assert_int_equal(run.paid_ns[0], TICK_NS);
    assert_int_equal(run.paid_ns[UNSAMPLED], 99 * TICK_NS);
    cpu_ledger_fini(&run.ledger);
}

TEST(threads_are_of_one_kind_if_their_names_differ_only_in_digits)
{
    assert_int_equal(thread_groups_kind_of("Thread-9 (job)", 1), thread_groups_kind_of("Thread-10 (job)", 1));
    assert_int_not_equal(thread_groups_kind_of("Thread-9 (job)", 1),
                         thread_groups_kind_of("Thread-9 (other)", 1));
    assert_int_not_equal(thread_groups_kind_of("server", 1), thread_groups_kind_of("server", 2));
}

RUN_TESTS(cmocka_unit_test(equal_parts_of_a_loop_get_equal_shares_and_the_total_is_exact),
          cmocka_unit_test(so_do_those_of_many_short_threads),
          cmocka_unit_test(a_long_gap_is_unsampled_and_goes_to_no_later_sample),
          cmocka_unit_test(threads_are_of_one_kind_if_their_names_differ_only_in_digits))
