// Finds the rank of a parallel job that the others wait for, the range in which it is slow, and the function.
// A range is a span of time that the program marks through NVTX or ITT. The answers are findings: rows of the
// summary.
//
// Ranks ("members") are compared by their own time, which leaves out communication and the waits of threads
// with nothing to do. An imbalance is that comparison for one range, and its excess is how much longer the
// slowest rank took than the median of the others.
#include <inttypes.h>

#include "analysis/findings/findings.h"
#include "analysis/measures/ranks.h"
#include "common/base/text.h"

// An excess is reported from 1/20 of the run and 1/7 of the typical time, and communication from 1/5 of the
// run.
enum { PARTS_OF_THE_RUN = 20, PARTS_OF_THE_TYPICAL = 7, PARTS_IN_COMMUNICATION = 5 };
// A function is rare on the other ranks if they spend less than this share of the slowest rank's time in it.
enum { RARE_PERCENT = 20 };

// A cause explains an excess if it accounts for 70% of it.
static bool explains(int64_t part_ns, int64_t excess_ns)
{
    return part_ns >= excess_ns / 10 * 7;
}

static bool matters(const struct ranks *ranks, const struct imbalance *imbalance)
{
    int64_t excess_ns = imbalance_excess_ns(imbalance);
    return findings_matter(ranks->selection, excess_ns, PARTS_OF_THE_RUN) &&
           excess_ns >= imbalance->typical_ns / PARTS_OF_THE_TYPICAL;
}

// The part of the slowest rank's life that is neither own time nor communication. It is mostly waiting for a
// CPU.
static int64_t unexplained_ns(const struct ranks *ranks, const struct imbalance *imbalance)
{
    const struct member *member = &ranks->members.at[imbalance->slowest];
    return MAX(member->end_ns - member->start_ns - member->own_ns - member->communication_ns, 0);
}

// Whether the slowest rank of `waiter` is only waiting for that of `other`, by some means that plait does not
// know. That is assumed if it waits about as much longer as the other one computes.
static bool waits_for(const struct ranks *ranks, const struct imbalance *waiter,
                      const struct imbalance *other)
{
    if (!waiter->is_waiting || other->is_waiting || other->slowest == waiter->slowest)
        return false;
    int64_t extra_queued_ns = MAX(unexplained_ns(ranks, other) - unexplained_ns(ranks, waiter), 0);
    return explains(imbalance_excess_ns(other) + extra_queued_ns, imbalance_excess_ns(waiter));
}

// The range with the greatest excess, passing over those that are only a wait for another rank.
static const struct imbalance *find_greatest(const struct ranks *ranks)
{
    const struct imbalance *greatest = NULL;
    vec_each (imbalance, &ranks->imbalances)
        if (imbalance->range && matters(ranks, imbalance) &&
            (!greatest || waits_for(ranks, greatest, imbalance)))
            greatest = imbalance;
    return greatest;
}

// The innermost of the ranges that explain the greatest excess, or else the whole run. A range that only one
// rank has, such as a checkpoint, counts too. Returns NULL if the ranks are balanced.
static const struct imbalance *find_worst(const struct ranks *ranks)
{
    const struct imbalance *greatest = find_greatest(ranks), *worst = NULL, *whole = NULL;
    vec_each (imbalance, &ranks->imbalances) {
        if (!matters(ranks, imbalance))
            continue;
        if (!imbalance->range)
            whole = imbalance;
        else if (greatest && imbalance->slowest == greatest->slowest &&
                 explains(imbalance_excess_ns(imbalance), imbalance_excess_ns(greatest)) &&
                 (!worst || imbalance->max_ns < worst->max_ns))
            worst = imbalance;
    }
    if (!worst)
        return whole;
    // If not all ranks have the range and their totals agree, they have different tasks that take equally
    // long.
    bool is_balanced = worst->count < (int64_t)ranks->compared_count && !whole;
    return is_balanced ? NULL : worst;
}

enum { OTHER_RANKS, SLOWEST_RANK };

// The search for the function that causes an imbalance.
struct search {
    struct ranks *ranks;
    const struct imbalance *worst;
    struct idmap positions;     // by stack and group: the position in `buckets`, from 1
    VEC(struct bucket) buckets; // own time by stack; the group is OTHER_RANKS or SLOWEST_RANK
};

static void search_fini(struct search *search)
{
    idmap_fini(&search->positions);
    vec_fini(&search->buckets);
}

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    struct search *search = context;
    const struct result_context *contexts = search->ranks->selection->result->contexts.at;
    // The event's context is the chain of ranges that were open around it.
    context_id id = (context_id)event->context;
    while (id && contexts[id].range != search->worst->range)
        id = contexts[id].parent;
    bool is_in_range = id || !search->worst->range;
    uint32_t member = is_in_range ? ranks_whose_own_time(search->ranks, event, kind) : 0;
    if (!member || !search->ranks->members.at[member - 1].is_compared)
        return;
    group_id group = member - 1 == search->worst->slowest ? SLOWEST_RANK : OTHER_RANKS;
    uint64_t key = (uint64_t)event->stack << 1 | group;
    if (!idmap_get(&search->positions, key)) {
        vec_push(&search->buckets, {.group = group, .stack = (stack_id)event->stack});
        idmap_put(&search->positions, key, (uint32_t)search->buckets.count);
    }
    vec_slot(&search->buckets, idmap_get(&search->positions, key) - 1)->value += event->value;
}

// A function that may cause the imbalance.
struct candidate {
    struct frame_label label;
    int64_t time_ns[2]; // with its callees: the mean of OTHER_RANKS, and that of SLOWEST_RANK
    size_t depth;
    const struct bucket *last_counted;
};

typedef VEC(struct candidate) candidate_vec;

static void list_candidates(const struct search *search, candidate_vec *out)
{
    struct selection *selection = search->ranks->selection;
    SCOPED(interner_fini) struct interner labels = {0};
    vec_each (bucket, &search->buckets) {
        const frame_vec *frames = selection_frames(selection, bucket->stack);
        for (size_t depth = 0; depth < frames_before_wait(&selection->expander, frames); depth++) {
            struct frame_label label = frame_label(selection->result, &frames->at[depth], 0);
            struct candidate *candidate = vec_slot(out, intern(&labels, &label, sizeof label, NULL) - 1);
            candidate->label = label;
            candidate->depth = MAX(candidate->depth, depth);
            candidate->time_ns[bucket->group] += candidate->last_counted == bucket ? 0 : bucket->value;
            candidate->last_counted = bucket;
        }
    }
    vec_each (candidate, out)
        candidate->time_ns[OTHER_RANKS] /= (int64_t)search->ranks->compared_count - 1;
}

// The other ranks' time in the function, as a percentage of the slowest rank's, and at most RARE_PERCENT.
static int64_t commonness(const struct candidate *candidate)
{
    int64_t one_percent_ns = MAX(candidate->time_ns[SLOWEST_RANK] / 100, 1);
    return MIN(candidate->time_ns[OTHER_RANKS] / one_percent_ns, RARE_PERCENT);
}

// The user's own code is preferred to a library's, and then the function that the other ranks run least.
// Among rare functions the outermost wins, since the ranks part ways there. Among common ones the innermost
// does.
static bool is_better(const struct candidate *a, const struct candidate *b)
{
    if ((a->label.origin == ORIGIN_USER) != (b->label.origin == ORIGIN_USER))
        return a->label.origin == ORIGIN_USER;
    if (commonness(a) != commonness(b))
        return commonness(a) < commonness(b);
    return commonness(a) < RARE_PERCENT ? a->depth < b->depth : a->depth > b->depth;
}

static const char *describe_cause(const struct search *search)
{
    const struct selection *selection = search->ranks->selection;
    SCOPED(drop_vec) candidate_vec candidates = {0};
    list_candidates(search, &candidates);
    const struct candidate *best = NULL;
    vec_each (candidate, &candidates) {
        int64_t extra_ns = candidate->time_ns[SLOWEST_RANK] - candidate->time_ns[OTHER_RANKS];
        if (explains(extra_ns, imbalance_excess_ns(search->worst)) && (!best || is_better(candidate, best)))
            best = candidate;
    }
    if (!best)
        return "No one function explains that.";
    return findings_say(selection, "It spends %s in %s, and the others %s each.",
                        findings_time(selection, best->time_ns[SLOWEST_RANK]),
                        findings_function(selection, &best->label),
                        findings_time(selection, best->time_ns[OTHER_RANKS]));
}

static bool is_in_gpu_driver(const struct result *result, stack_id stack)
{
    for (; stack; stack = result->stacks.at[stack].parent) {
        const struct result_location *location = &result->locations.at[result->stacks.at[stack].location];
        function_id function = location->frame_count ? result->frames.at[location->first_frame].function : 0;
        const char *module = result->functions.at[function].module;
        if (text_starts_with(module, "libcuda.so") || text_starts_with(module, "libamdhip64"))
            return true;
    }
    return false;
}

// What a rank waits for cannot always be seen, and may be another rank.
static const char *describe_doubt(const struct search *search)
{
    const struct selection *selection = search->ranks->selection;
    int64_t in_driver_ns = 0;
    vec_each (bucket, &search->buckets)
        if (bucket->group == SLOWEST_RANK &&
            is_in_gpu_driver(selection->result, frames_stored_stack(&selection->expander, bucket->stack)))
            in_driver_ns += bucket->value;
    if (explains(in_driver_ns, imbalance_excess_ns(search->worst)))
        return " Most of that is in the GPU's driver: if its GPU waits for another rank, that one lags.";
    if (search->worst->is_waiting)
        return " Most of its time is waiting: if that is for another rank, as through a file, that one lags.";
    return "";
}

static const char *name_of(const struct selection *selection, const struct member *member)
{
    return member->rank == RESULT_ABSENT
               ? findings_say(selection, "The host %s", member->host)
               : findings_say(selection, "Rank %" PRId64 " on %s", member->rank, member->host);
}

// Ranks that lag by turns have equal totals, so none stands out. The sign of it is that all spend long
// communicating.
static void add_lagging_by_turns(const struct ranks *ranks, struct table *out)
{
    const struct selection *selection = ranks->selection;
    int64_t least_ns = INT64_MAX;
    vec_each (member, &ranks->members)
        least_ns = member->is_compared ? MIN(least_ns, member->communication_ns) : least_ns;
    if (!findings_matter(selection, least_ns, PARTS_IN_COMMUNICATION))
        return;
    struct finding finding = {.section = "notes", .code = "no_straggler"};
    finding.title =
        findings_say(selection, "No rank lags throughout, but each spends %s or more in communication",
                     findings_time(selection, least_ns));
    finding.detail =
        "Ranks that lag by turns look like that. If the steps are ranges, the slow ones can be listed.";
    finding.next_command = findings_command(selection, "outliers", NULL, NULL);
    findings_add(out, finding);
}

// Reports the waits of a process that was taken for a rank's wrapper script, but may be the rank itself.
static void add_doubtful_waits(const struct ranks *ranks, struct table *out)
{
    const struct selection *selection = ranks->selection;
    const struct member *most = ranks->members.at;
    vec_each (member, &ranks->members)
        most = member->doubtful_ns > most->doubtful_ns ? member : most;
    if (!findings_matter(selection, most->doubtful_ns, PARTS_OF_THE_RUN))
        return;
    struct finding finding = {.section = "notes", .code = "uncounted_waits"};
    finding.title = findings_say(selection, "%s has %s of waits that are not in its own time",
                                 name_of(selection, most), findings_time(selection, most->doubtful_ns));
    finding.detail = "They are of a Python process that was taken for a wrapper, since its child computes "
                     "more. Waits inside ranges always count.";
    finding.next_command = findings_command(selection, "waits --group-by pid", NULL, NULL);
    findings_add(out, finding);
}

static bool add_straggler(struct ranks *ranks, struct table *out, struct error *err)
{
    struct selection *selection = ranks->selection;
    SCOPED(search_fini) struct search search = {.ranks = ranks, .worst = find_worst(ranks)};
    add_doubtful_waits(ranks, out);
    if (!search.worst) {
        add_lagging_by_turns(ranks, out);
        return true;
    }
    if (!selection_scan(selection, CPU_EVENTS | WAIT_EVENTS, add_event, &search, err))
        return false;
    const struct imbalance *worst = search.worst;
    const char *who = name_of(selection, &ranks->members.at[worst->slowest]);
    const char *range_name = selection->result->ranges.at[worst->range].name;
    struct finding finding = {.section = "diagnoses", .code = "straggler"};
    finding.title = findings_say(
        selection, "%s lags%s%s: it takes %s, and a typical one %s", who, worst->range ? " in " : "",
        range_name, findings_time(selection, worst->max_ns), findings_time(selection, worst->typical_ns));
    finding.detail = findings_say(selection, "%s%s Communication is not counted.", describe_cause(&search),
                                  describe_doubt(&search));
    finding.next_command = findings_command(selection, "ranks", NULL, NULL);
    findings_add(out, finding);
    return true;
}

static void add_busy_waiting(const struct selection *selection, struct table *out)
{
    const struct totals *totals = &selection->totals;
    if (totals->mpi_wait_ns < totals->cpu_ns / 10 || !findings_matter(selection, totals->mpi_wait_ns, 10))
        return;
    struct finding finding = {.section = "diagnoses", .code = "mpi_busy_wait"};
    finding.title = findings_say(selection, "%.0f%% of the CPU time is MPI's busy waiting",
                                 100.0 * (double)totals->mpi_wait_ns / (double)totals->cpu_ns);
    finding.detail = "A rank polls while it waits for another, so that time does no work.";
    finding.next_command = findings_command(selection, "hotspots --frames user --group-by line", "--filter",
                                            "function=" MARKER_MPI_WAIT);
    findings_add(out, finding);
}

bool findings_add_ranks(struct selection *selection, struct table *out, struct error *err)
{
    SCOPED(ranks_fini) struct ranks ranks = {0};
    ranks_find(&ranks, selection);
    if (ranks.compared_count > 1 && (!ranks_sum(&ranks, err) || !add_straggler(&ranks, out, err)))
        return false;
    add_busy_waiting(selection, out);
    return true;
}
