// Compares two results (recorded profiles) in what is not sampled by a timer: NVTX ranges, waits and memory.
// A change is one row of the comparison, with an amount and its variance on each side. Waits and allocations
// count for the innermost frame of the user's own code.
#include "analysis/diff/aspects.h"
#include "analysis/measures/machine_load.h"
#include "analysis/measures/range_stats.h"
#include "common/base/hash.h"
#include "common/base/text.h"

// About the longest that a woken thread waits for a CPU on a busy machine.
#define LONGEST_TURN_NS (150 * MILLISECOND)
// A machine is busy if the program's time in the scheduler's queue is this share of its CPU time.
#define BUSY_SHARE 0.1
enum { FEW_WAITS = 4 };

void timings_add(struct timings *timings, const struct timings *more)
{
    timings->count += more->count;
    timings->sum += more->sum;
    timings->squares += more->squares;
    timings->longest = fmax(timings->longest, more->longest);
    timings->sampling_variance += more->sampling_variance;
}

struct timings timings_of_wait(const struct result *result, const struct event *wait)
{
    double time_ns = (double)wait->value;
    double interval_ns = (double)result->interval_ns;
    struct timings one = {.count = 1, .sum = time_ns, .squares = time_ns * time_ns, .longest = time_ns};
    if (result->waits_are_sampled)
        one.sampling_variance = interval_ns * interval_ns;
    else if (wait_is_estimated((const struct wait_event *)wait))
        one.sampling_variance = time_ns * time_ns;
    return one;
}

// The variance of a sum of durations. The longest duration is left out, because a first step that loads or
// compiles would hide any change in the others.
double timings_variance(const struct timings *timings, const struct result *result)
{
    double spread = 0;
    if (timings->count > 2) {
        double sum_of_others = timings->sum - timings->longest;
        double squares_of_others = timings->squares - timings->longest * timings->longest;
        spread = squares_of_others - sum_of_others * sum_of_others / (timings->count - 1);
    }
    double jitter = fmin((double)result->interval_ns, timings->sum / 20); // that even a single duration has
    return fmax(spread, 0) + timings->sampling_variance + jitter * jitter;
}

static void add_amount(struct change *change, enum side side, struct amount amount, int64_t count)
{
    change->total.of[side].value += amount.value;
    change->total.of[side].variance += amount.variance;
    change->counts[side] += count;
}

bool aspects_add_ranges(struct comparison *comparison, enum side side, struct error *err)
{
    const struct result *result = comparison->sides[side]->result;
    struct interner *texts = &comparison->matching.texts;
    SCOPED(drop_vec) range_stat_vec stats = {0};
    if (!range_stats(comparison->sides[side], &stats, err))
        return false;
    vec_each (stat, &stats) {
        const struct result_range *range = &result->ranges.at[stat->range];
        if (comparison->range && !text_matches_range(comparison->range, range->domain, range->name))
            continue;
        double count = (double)stat->count;
        double sum = (double)stat->sum_ns;
        double deviation = (double)stat->stddev_ns;
        struct timings timings = {.count = count,
                                  .sum = sum,
                                  .squares = (count - 1) * deviation * deviation + sum * sum / count,
                                  .longest = (double)stat->max_ns};
        struct amount amount = {stat->total_ns, timings_variance(&timings, result)};
        struct change_key key = {
            .function = {intern_text(texts, range->name), intern_text(texts, range->domain)},
            .aspect = BY_RANGE,
            .metric = METRIC_WALL};
        struct change *change = comparison_find(comparison, key);
        add_amount(change, side, amount, stat->count);
        *vec_slot(&comparison->range_changes[side], stat->range) = change->id;
        if (comparison->range)
            add_amount(&comparison->whole, side, amount, stat->count);
    }
    return true;
}

struct wait_scan {
    struct comparison *comparison;
    enum side side;
    struct idmap changes;              // by stack and object
    VEC(struct timings) timings;       // by change
    VEC(double) longest_for_thread_ns; // by change: its longest wait for a lock or the GIL
};

// On a busy machine, the thread that is to end a wait may first have to wait for a CPU. That is chance: a
// thread's start or join can take 0.1 ms in one run and 100 ms in the next. Among many like waits, their
// spread already shows it.
static double variance_from_load(const struct machine_load *load, double longest_wait_ns, double sum_ns)
{
    if (load->queued_ns < BUSY_SHARE * load->cpu_ns || longest_wait_ns < sum_ns / FEW_WAITS)
        return 0;
    double delay_ns = fmin(fmin(longest_wait_ns, load->queued_ns), LONGEST_TURN_NS);
    return delay_ns * delay_ns / 9; // the uncertainty is three standard errors
}

// The object of a wait is matched by its type, since names such as ports and temporary files differ from run
// to run.
static void add_wait(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct wait_scan *scan = context;
    struct comparison *comparison = scan->comparison;
    struct selection *selection = comparison->sides[scan->side];
    const struct wait_event *wait = (const struct wait_event *)event;
    struct stack_facts facts = selection_stack_facts(selection, event->stack);
    bool is_idle = wait_idles_indefinitely(selection->result, &facts, wait);
    uint64_t key = hash_word((uint64_t)event->stack << 32 | (uint64_t)wait->object, is_idle);
    uint32_t id = idmap_get(&scan->changes, key);
    if (!id) {
        const char *type = selection->result->objects.at[wait->object].type;
        struct change_key change_key = {.object = intern_text(&comparison->matching.texts, type),
                                        .aspect = BY_WAIT,
                                        .metric = METRIC_WAIT,
                                        .is_idle = is_idle};
        const struct result_frame *frame = selection_user_frame(selection, (stack_id)event->stack);
        id = comparison_find_frame(comparison, scan->side, frame, change_key)->id;
        idmap_put(&scan->changes, key, id);
    }
    struct timings one = timings_of_wait(selection->result, event);
    timings_add(vec_slot(&scan->timings, id - 1), &one);
    double *longest_ns = vec_slot(&scan->longest_for_thread_ns, id - 1);
    if (wait->kind == WAIT_LOCK || wait->kind == WAIT_GIL)
        *longest_ns = fmax(*longest_ns, one.longest);
    add_amount(&comparison->changes.at[id - 1], scan->side, (struct amount){event->value, 0}, wait->count);
}

bool aspects_add_waits(struct comparison *comparison, enum side side, struct error *err)
{
    struct wait_scan scan = {.comparison = comparison, .side = side};
    struct machine_load load = {0};
    bool scanned = selection_scan(comparison->sides[side], WAIT_EVENTS, add_wait, &scan, err) &&
                   machine_load_measure(comparison->sides[side], &load, err);
    for (size_t i = 0; i < scan.timings.count; i++)
        comparison->changes.at[i].total.of[side].variance +=
            timings_variance(&scan.timings.at[i], comparison->sides[side]->result) +
            variance_from_load(&load, scan.longest_for_thread_ns.at[i], scan.timings.at[i].sum);
    idmap_fini(&scan.changes);
    vec_fini(&scan.longest_for_thread_ns);
    vec_fini(&scan.timings);
    return scanned;
}

void aspects_add_memory(struct comparison *comparison, enum side side)
{
    struct selection *selection = comparison->sides[side];
    vec_each (bucket, &selection->heap_buckets) {
        const struct result_frame *frame = selection_user_frame(selection, bucket->stack);
        for (enum metric metric = METRIC_ALLOCATED; metric <= METRIC_LIVE; metric++) {
            struct estimate estimate = heap_sums_of(&bucket->sums, metric);
            if (!estimate.bytes)
                continue;
            struct change_key key = {.aspect = BY_MEMORY, .metric = (uint8_t)metric};
            double variance = (double)estimate.spread * (double)selection->result->memory_interval;
            int64_t count = metric == METRIC_ALLOCATED ? heap_sums_allocations(&bucket->sums) : 0;
            add_amount(comparison_find_frame(comparison, side, frame, key), side,
                       (struct amount){estimate.bytes, variance}, count);
        }
    }
}
