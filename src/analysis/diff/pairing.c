// For `plait diff`, lessens the uncertainty of a range's change between two recordings (the sides BASE and
// NEW) by comparing it instance by instance. A range is a span of time that the program marks through NVTX or
// ITT, and an instance is one run of it.
//
// Instances may differ by design, as batches of several sizes do. Where both results have equally many, the
// Nth of one is compared with the Nth of the other, and the noise is what is left once all are scaled alike.
#include "analysis/diff/aspects.h"

// With more than MOST_TO_PAIR instances, their spread is small beside their sum anyway.
enum { FEWEST_TO_PAIR = 5, MOST_TO_PAIR = 10000 };

struct instance {
    uint32_t change; // its id
    int64_t start_ns, duration_ns;
};

struct gathering {
    const struct result *result;
    const id_vec *changes; // by range: its change's id, or 0
    VEC(struct instance) instances;
};

static void gathering_fini(struct gathering *gathering)
{
    vec_fini(&gathering->instances);
}

static bool can_pair(const struct change *change)
{
    return change->key.aspect == BY_RANGE && change->counts[BASE] == change->counts[NEW] &&
           change->counts[BASE] >= FEWEST_TO_PAIR && change->counts[BASE] <= MOST_TO_PAIR;
}

static void add_instance(void *context, const struct range_event *range)
{
    struct gathering *gathering = context;
    range_id id = result_range_of(gathering->result, range);
    if (range->style != RANGE_MARK && id < gathering->changes->count && gathering->changes->at[id])
        vec_push(&gathering->instances, {gathering->changes->at[id], range->time_ns, range->duration_ns});
}

static int compare_instances(const void *left, const void *right)
{
    const struct instance *a = left, *b = right;
    return a->change != b->change ? COMPARE(a->change, b->change) : COMPARE(a->start_ns, b->start_ns);
}

static bool gather(struct comparison *comparison, enum side side, struct gathering *out, struct error *err)
{
    bool has_any = false;
    vec_each (id, &comparison->range_changes[side]) {
        if (*id && !can_pair(&comparison->changes.at[*id - 1]))
            *id = 0;
        has_any |= *id != 0;
    }
    *out = (struct gathering){.result = comparison->sides[side]->result,
                              .changes = &comparison->range_changes[side]};
    if (has_any && !selection_scan_ranges(comparison->sides[side], add_instance, out, err))
        return false;
    vec_sort(&out->instances, compare_instances);
    return true;
}

static void lessen_variance(struct comparison *comparison, struct change *change, const struct instance *base,
                            const struct instance *fresh)
{
    struct amount *of = change->total.of;
    double scale = (double)of[NEW].value / (double)MAX(of[BASE].value, 1);
    double squares = 0;
    for (int64_t i = 0; i < change->counts[BASE]; i++)
        squares += pow((double)fresh[i].duration_ns - scale * (double)base[i].duration_ns, 2);
    double variances[SIDE_COUNT];
    for (enum side side = BASE; side < SIDE_COUNT; side++) {
        struct timings without_spread = {.sum = (double)of[side].value};
        variances[side] = squares / 2 + timings_variance(&without_spread, comparison->sides[side]->result);
    }
    if (variances[BASE] + variances[NEW] >= of[BASE].variance + of[NEW].variance)
        return;
    for (enum side side = BASE; side < SIDE_COUNT; side++) {
        if (comparison->range)
            comparison->whole.total.of[side].variance += variances[side] - of[side].variance;
        of[side].variance = variances[side];
    }
}

bool aspects_pair_ranges(struct comparison *comparison, struct error *err)
{
    SCOPED(gathering_fini) struct gathering base = {0}, fresh = {0};
    if (!gather(comparison, BASE, &base, err) || !gather(comparison, NEW, &fresh, err))
        return false;
    size_t count = base.instances.count == fresh.instances.count ? base.instances.count : 0;
    for (size_t at = 0; at < count;) {
        struct change *change = &comparison->changes.at[base.instances.at[at].change - 1];
        if (at + (size_t)change->counts[BASE] <= count)
            lessen_variance(comparison, change, base.instances.at + at, fresh.instances.at + at);
        at += (size_t)change->counts[BASE];
    }
    return true;
}
