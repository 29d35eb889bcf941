// Compares two results (recorded profiles) by their stacks: as a whole, by function, and as a call tree. A
// change is one row of the comparison, such as a function, with its amount on each side. A bucket is the sum
// of one stack's events that the user's filters keep.
//
// Samples come at even steps, not at random, so a function that runs in long stretches is known to within a
// sample for each. Its variance is taken from successive differences: half a sample squared whenever one of
// two neighbours has it and the other has not. For a function that comes and goes at random that is the
// binomial variance, which is also the limit: if it alternates more often than by chance, that only shows
// that it is regular.
#include "analysis/diff/aspects.h"

// One of the changes that a stack counts for, such as that of a function in it. Has no padding.
struct member {
    uint32_t change; // 0 for the whole
    uint32_t is_leaf;
};

// A family is all the stacks that count for the same changes, its members. They need not be told apart.
struct family {
    int64_t value;
    double variance, squares; // the second is the sum of its samples' squared values
    struct timings waits;
};

// Two families whose samples have followed each other on a thread.
struct neighbours {
    uint32_t families[2]; // 0 for a sample that is not selected
    double variance;
};

struct last_sample {
    uint32_t family;
    int64_t value; // 0 before the first
};

// The two sums from which a change's variance is estimated.
struct scatter {
    double differences; // between neighbouring samples
    double squares;     // of its own samples' values
};

struct stack_sums {
    struct comparison *comparison;
    struct selection *selection;
    enum side side;
    unsigned aspects;
    id_vec by_stack;         // its family, or 0 until that is known
    struct interner members; // gives a list of members the id of its family
    VEC(struct family) families;
    struct idmap by_families; // by two families: the index into `neighbours`, plus one
    VEC(struct neighbours) neighbours;
    VEC(struct last_sample) last;          // by thread
    VEC(struct scatter) of_total, of_self; // by change
    double squares;                        // of all samples
};

static void stack_sums_fini(struct stack_sums *sums)
{
    vec_fini(&sums->by_stack);
    interner_fini(&sums->members);
    vec_fini(&sums->families);
    idmap_fini(&sums->by_families);
    vec_fini(&sums->neighbours);
    vec_fini(&sums->last);
    vec_fini(&sums->of_total);
    vec_fini(&sums->of_self);
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return a->change != b->change ? COMPARE(a->change, b->change) : COMPARE(b->is_leaf, a->is_leaf);
}

static uint32_t find_family(struct stack_sums *sums, stack_id stack)
{
    if (*vec_slot(&sums->by_stack, stack))
        return sums->by_stack.at[stack];
    const frame_vec *frames = selection_frames(sums->selection, stack);
    size_t count = frames_before_wait(&sums->selection->expander, frames);
    SCOPED(drop_vec) VEC(struct member) members = {0};
    vec_push(&members, {0, false});
    for (enum aspect aspect = BY_FUNCTION; aspect < ASPECT_COUNT; aspect++) {
        struct change_key key = {.aspect = (uint16_t)aspect,
                                 .metric = (uint8_t)sums->selection->query->metric};
        for (size_t i = 0; sums->aspects & 1U << aspect && i < count; i++) {
            uint32_t id = comparison_find_frame(sums->comparison, sums->side, &frames->at[i], key)->id;
            vec_push(&members, {id, i + 1 == count});
            key.parent = aspect == BY_TREE ? id : 0;
        }
    }
    vec_sort(&members, compare_members);
    size_t kept = 0;
    vec_each (member, &members) // a recursion counts once
        if (!kept || member->change != members.at[kept - 1].change)
            members.at[kept++] = *member;
    uint32_t family = intern(&sums->members, members.at, kept * sizeof *members.at, NULL);
    vec_slot(&sums->families, family); // adds it if it is new
    sums->by_stack.at[stack] = family;
    return family;
}

static struct family *family_of(struct stack_sums *sums, stack_id stack)
{
    uint32_t family = find_family(sums, stack);
    return &sums->families.at[family];
}

static void add_sample(void *context, const struct event *whole, enum event_kind kind)
{
    (void)kind;
    struct stack_sums *sums = context;
    struct selection *selection = sums->selection;
    struct event event = *whole;
    bool is_kept = event.time_ns >= selection->from_ns && event.time_ns < selection->to_ns &&
                   selection_keeps(selection, &event);
    struct last_sample now = {is_kept ? find_family(sums, (uint32_t)event.stack) : 0, whole->value};
    struct last_sample *last = vec_slot(&sums->last, (size_t)event.thread);
    struct last_sample before = *last;
    *last = now;
    double square = (double)now.value * (double)now.value;
    vec_slot(&sums->families, now.family)->squares += square;
    sums->squares += square;
    if (!before.value || before.family == now.family)
        return;
    uint64_t key = (uint64_t)MIN(before.family, now.family) << 32 | MAX(before.family, now.family);
    if (!idmap_get(&sums->by_families, key)) {
        vec_push(&sums->neighbours, {{before.family, now.family}, 0});
        idmap_put(&sums->by_families, key, (uint32_t)sums->neighbours.count);
    }
    double weight = ((double)before.value + (double)now.value) / 2;
    vec_slot(&sums->neighbours, idmap_get(&sums->by_families, key) - 1)->variance += weight * weight / 2;
}

static void add_wait(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct stack_sums *sums = context;
    struct selection *selection = sums->selection;
    struct stack_facts facts = selection_stack_facts(selection, event->stack);
    struct timings one = timings_of_wait(selection->result, event);
    struct family *family = family_of(sums, event->stack);
    if (wait_idles_indefinitely(selection->result, &facts, (const struct wait_event *)event))
        family->value -=
            event->value; // the buckets include the waits of idle threads, which are not compared
    else
        timings_add(&family->waits, &one);
}

struct members {
    const struct member *at, *end;
};

static struct members members_of(const struct stack_sums *sums, uint32_t family)
{
    static const struct member none;
    struct interned found =
        family ? interned_at(&sums->members, family) : (struct interned){(void *)&none, 0};
    return (struct members){found.bytes, (const struct member *)found.bytes + found.size / sizeof none};
}

// The id 0 is the whole, except with --range, where the whole is the range's time.
static void add_to(const struct stack_sums *sums, uint32_t id, struct amount total, struct amount self)
{
    struct comparison *comparison = sums->comparison;
    if (!id && comparison->range)
        return;
    struct change *change = id ? &comparison->changes.at[id - 1] : &comparison->whole;
    change->total.of[sums->side].value += total.value;
    change->total.of[sums->side].variance += total.variance;
    change->self.of[sums->side].value += self.value;
    change->self.of[sums->side].variance += self.variance;
}

// Adds a family's sums to each of its members.
static void add_family(struct stack_sums *sums, uint32_t id)
{
    const struct family *family = &sums->families.at[id];
    double variance = family->variance + timings_variance(&family->waits, sums->selection->result);
    struct amount amount = {family->value, variance};
    struct members members = members_of(sums, id);
    for (const struct member *member = members.at; member < members.end; member++) {
        add_to(sums, member->change, amount, member->is_leaf ? amount : (struct amount){0});
        vec_slot(&sums->of_total, member->change)->squares += family->squares;
        vec_slot(&sums->of_self, member->change)->squares += member->is_leaf ? family->squares : 0;
    }
}

// Both lists of members are sorted. A change that only one of them has gets the variance.
static void add_difference(struct stack_sums *sums, const struct neighbours *neighbours)
{
    struct members a = members_of(sums, neighbours->families[0]);
    struct members b = members_of(sums, neighbours->families[1]);
    while (a.at < a.end || b.at < b.end) {
        uint32_t next_of_a = a.at < a.end ? a.at->change : UINT32_MAX;
        uint32_t next_of_b = b.at < b.end ? b.at->change : UINT32_MAX;
        uint32_t id = MIN(next_of_a, next_of_b);
        bool in_a = a.at < a.end && next_of_a == id;
        bool in_b = b.at < b.end && next_of_b == id;
        bool leaf_differs = (in_a && a.at->is_leaf) != (in_b && b.at->is_leaf);
        vec_slot(&sums->of_total, id)->differences += in_a != in_b ? neighbours->variance : 0;
        vec_slot(&sums->of_self, id)->differences += leaf_differs ? neighbours->variance : 0;
        a.at += in_a;
        b.at += in_b;
    }
}

static struct amount noise_of(const struct stack_sums *sums, const struct scatter *scatter)
{
    double binomial = scatter->squares * (1 - scatter->squares / fmax(sums->squares, 1));
    return (struct amount){0, fmin(scatter->differences, binomial)};
}

// A run's two ends fall between samples. And any function may have its share of the time that no sample
// covers.
static void add_run_uncertainty(const struct selection *selection, struct amount *amount, bool is_whole)
{
    const struct totals *totals = &selection->totals;
    double interval_ns = (double)selection->result->interval_ns;
    double missing_ns = 0;
    if (!is_whole)
        missing_ns = (double)amount->value * (double)totals->unsampled_ns / (double)MAX(totals->value, 1);
    // The uncertainty is three standard errors, so a ninth of the square makes it the missing time.
    amount->variance += interval_ns * interval_ns + missing_ns * missing_ns / 9;
}

void aspects_add_run_uncertainty(struct comparison *comparison, enum side side)
{
    const struct selection *selection = comparison->sides[side];
    if (!(selection_kinds_of_metric(selection) & CPU_EVENTS))
        return;
    if (!comparison->range)
        add_run_uncertainty(selection, &comparison->whole.total.of[side], true);
    vec_each (change, &comparison->changes) {
        if (change->key.aspect == BY_FUNCTION || change->key.aspect == BY_TREE) {
            add_run_uncertainty(selection, &change->total.of[side], false);
            add_run_uncertainty(selection, &change->self.of[side], false);
        }
    }
}

bool aspects_add_stacks(struct comparison *comparison, enum side side, unsigned aspects, struct error *err)
{
    struct selection *selection = comparison->sides[side];
    SCOPED(stack_sums_fini)
    struct stack_sums sums = {.comparison = comparison,
                              .selection = selection,
                              .side = side,
                              .aspects = aspects & (1U << BY_FUNCTION | 1U << BY_TREE)};
    unsigned kinds = selection_kinds_of_metric(selection);
    vec_each (bucket, &selection->buckets)
        family_of(&sums, bucket->stack)->value += bucket->value;
    for (size_t i = 0; !kinds && i < selection->heap_buckets.count; i++) {
        const struct heap_bucket *bucket = &selection->heap_buckets.at[i];
        struct estimate estimate = heap_sums_of(&bucket->sums, selection->query->metric);
        if (estimate.bytes > 0)
            family_of(&sums, bucket->stack)->variance +=
                (double)estimate.spread * (double)selection->result->memory_interval;
    }
    if (!selection_scan_whole(selection, kinds & 1U << EVENT_SAMPLE, add_sample, &sums, err) ||
        !selection_scan(selection, kinds & WAIT_EVENTS, add_wait, &sums, err))
        return false;
    for (uint32_t id = 1; id < sums.families.count; id++)
        add_family(&sums, id);
    vec_each (neighbours, &sums.neighbours)
        add_difference(&sums, neighbours);
    for (uint32_t id = 0; id < sums.of_total.count; id++)
        add_to(&sums, id, noise_of(&sums, &sums.of_total.at[id]), noise_of(&sums, &sums.of_self.at[id]));
    return true;
}
