#include "analysis/diff/comparison.h"

#include <stdarg.h>

#include "analysis/diff/aspects.h"
#include "common/base/alloc.h"

const char *const aspect_names[ASPECT_COUNT] = {"function", "range", "wait", "memory", "tree"};

// A change is significant only if it is at least this part of its own size, and this part of the whole.
#define LEAST_GROWTH 0.02
#define LEAST_SHARE 0.005

struct change *comparison_find(struct comparison *comparison, struct change_key key)
{
    bool added;
    uint32_t id = intern(&comparison->keys, &key, sizeof key, &added);
    if (added) {
        uint32_t depth = key.parent ? comparison->changes.at[key.parent - 1].depth + 1 : 0;
        vec_push(&comparison->changes,
                 {.key = key, .label = {"", "", "", "", 0, 0}, .id = id, .depth = depth});
    }
    return &comparison->changes.at[id - 1];
}

struct change *comparison_find_frame(struct comparison *comparison, enum side side,
                                     const struct result_frame *frame, struct change_key key)
{
    const struct result *result = comparison->sides[side]->result;
    key.function = matching_key(&comparison->matching, side, result, frame->function);
    struct change *change = comparison_find(comparison, key);
    change->label = frame_label(result, frame, 0);
    change->label.function = key.function.name;
    return change;
}

__attribute__((format(printf, 3, 4))) static void warn(struct comparison *comparison, const char *code,
                                                       const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    vec_push(&comparison->warnings, {code, intern_text(&comparison->matching.texts, message)});
}

static void add_warnings(struct comparison *comparison)
{
    const struct result *base = comparison->sides[BASE]->result, *fresh = comparison->sides[NEW]->result;
    if (comparison->matching.have_nothing_in_common)
        warn(comparison, "different_programs",
             "The two results have no function of your own in common. Are they of the same program?");
    if (base->exit_code != fresh->exit_code || base->signal != fresh->signal)
        warn(comparison, "different_endings",
             "The two runs ended differently, so one may have done less work.");
    if (base->waits_are_sampled != fresh->waits_are_sampled && base->has_waits && fresh->has_waits)
        warn(comparison, "different_methods",
             "The waits of one result were timed, and those of the other sampled.");
    for (enum side side = BASE; side < SIDE_COUNT; side++)
        vec_each (warning, &comparison->sides[side]->result->warnings)
            warn(comparison, warning->code, "%s: %s", comparison->sides[side]->result->path,
                 warning->message);
}

static bool choose_aspects(struct comparison *comparison, struct error *err)
{
    unsigned possible = 1U << BY_FUNCTION | 1U << BY_RANGE | 1U << BY_WAIT | 1U << BY_MEMORY;
    for (enum side side = BASE; side < SIDE_COUNT; side++) {
        const struct selection *selection = comparison->sides[side];
        if ((comparison->aspects & 1U << BY_WAIT && !selection_needs_waits(selection, err)) ||
            (comparison->aspects & 1U << BY_MEMORY && !selection_needs_memory(selection, err)))
            return false;
        if (selection->result->threads.count <= 1)
            return error_set(err, "%s is empty: nothing was profiled", selection->result->path);
        if (!selection->result->has_waits)
            possible &= ~(1U << BY_WAIT);
        if (!selection->result->memory_interval)
            possible &= ~(1U << BY_MEMORY);
    }
    if (!comparison->aspects)
        comparison->aspects = possible;
    if (comparison->range)
        comparison->aspects |= 1U << BY_RANGE;
    return true;
}

static int64_t size_of(const struct pair *pair)
{
    return MAX(pair->of[BASE].value, pair->of[NEW].value);
}

// What a change is a share of. A range counts however short it is, since somebody has marked it.
static int64_t whole_of(const struct comparison *comparison, const struct change *change, enum side side)
{
    const struct totals *totals = &comparison->sides[side]->totals;
    switch (change->key.aspect) {
    case BY_RANGE:
        return 0;
    case BY_WAIT:
        return totals->to_ns - totals->from_ns;
    case BY_MEMORY:
        return MAX(heap_sums_of(&totals->heap, change->key.metric).bytes, totals->heap.peak.bytes);
    default:
        return totals->value - totals->idle_ns;
    }
}

static bool is_significant(const struct pair *pair, int64_t whole)
{
    double change = fabs((double)pair_change(pair));
    return change > (double)pair_uncertainty(pair) && change >= LEAST_GROWTH * (double)size_of(pair) &&
           change >= LEAST_SHARE * (double)whole;
}

// The change, weighted by its share of the size. The callers of a function that changed have the same change,
// but as a smaller share, so they rank lower.
static double rank_of(const struct pair *pair)
{
    double change = (double)pair_change(pair);
    return change * change / (double)MAX(pair->of[BASE].value + pair->of[NEW].value, 1);
}

static void judge(const struct comparison *comparison, struct change *change)
{
    int64_t whole = MAX(whole_of(comparison, change, BASE), whole_of(comparison, change, NEW));
    bool by_total = is_significant(&change->total, whole);
    bool by_self = is_significant(&change->self, whole);
    change->is_significant = (by_total || by_self) && !change->key.is_idle;
    change->rank = by_self && !by_total ? rank_of(&change->self) : rank_of(&change->total);
    if (change->label.origin == ORIGIN_USER && change->key.aspect == BY_FUNCTION)
        change->rank *= 1.5; // where a caller and its callee changed alike, the user's own comes first
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    if (a->key.aspect != b->key.aspect)
        return COMPARE(a->key.aspect, b->key.aspect);
    if (a->key.aspect == BY_TREE) // each after its parent
        return COMPARE(a->id, b->id);
    if (a->is_significant != b->is_significant)
        return COMPARE(b->is_significant, a->is_significant);
    if (a->key.is_idle != b->key.is_idle)
        return COMPARE(a->key.is_idle, b->key.is_idle);
    return a->rank != b->rank ? COMPARE(b->rank, a->rank) : COMPARE(b->id, a->id);
}

static bool add_side(struct comparison *comparison, enum side side, struct error *err)
{
    unsigned aspects = comparison->aspects;
    if (aspects & 1U << BY_MEMORY)
        aspects_add_memory(comparison, side);
    return aspects_add_stacks(comparison, side, aspects, err) &&
           (!(aspects & 1U << BY_RANGE) || aspects_add_ranges(comparison, side, err)) &&
           (!(aspects & 1U << BY_WAIT) || aspects_add_waits(comparison, side, err));
}

bool comparison_make(struct comparison *comparison, struct error *err)
{
    if (!choose_aspects(comparison, err))
        return false;
    matching_init(&comparison->matching,
                  (struct result *[]){comparison->sides[BASE]->result, comparison->sides[NEW]->result});
    add_warnings(comparison);
    for (enum side side = BASE; side < SIDE_COUNT; side++) {
        if (!add_side(comparison, side, err))
            return false;
        if (comparison->range && !comparison->whole.counts[side])
            return error_set(err, "%s has no range '%s'", comparison->sides[side]->result->path,
                             comparison->range);
    }
    if (comparison->aspects & 1U << BY_WAIT && !aspects_add_task_waits(comparison, err))
        return false;
    if (!aspects_pair_ranges(comparison, err))
        return false;
    for (enum side side = BASE; side < SIDE_COUNT; side++)
        aspects_add_run_uncertainty(comparison, side);
    comparison->whole.key.metric = comparison->range ? METRIC_WALL : comparison->sides[NEW]->query->metric;
    comparison->whole.is_significant = is_significant(&comparison->whole.total, 0);
    vec_each (change, &comparison->changes)
        judge(comparison, change);
    vec_sort(&comparison->changes, compare_changes);
    return true;
}

bool comparison_exceeds(const struct comparison *comparison, double limit)
{
    const struct pair *whole = &comparison->whole.total;
    return (double)(pair_change(whole) - pair_uncertainty(whole)) > limit * (double)whole->of[BASE].value;
}

void comparison_fini(struct comparison *comparison)
{
    vec_fini(&comparison->changes);
    vec_fini(&comparison->warnings);
    matching_fini(&comparison->matching);
    interner_fini(&comparison->keys);
    for (enum side side = BASE; side < SIDE_COUNT; side++)
        vec_fini(&comparison->range_changes[side]);
}
