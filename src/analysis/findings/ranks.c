// Names the rank that the others wait for, the range in which it is slow, and the function.
#include <inttypes.h>

#include "analysis/findings/findings.h"
#include "analysis/measures/ranks.h"
#include "common/base/text.h"

enum { PARTS_OF_THE_RUN = 20, PARTS_OF_THE_TYPICAL = 7, PARTS_IN_COMMUNICATION = 5, RARE_PERCENT = 20 };

// An explanation must hold this much of the excess.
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

// Mostly the time in which it had to wait for a CPU.
static int64_t unexplained_ns(const struct ranks *ranks, const struct imbalance *imbalance)
{
    const struct member *member = &ranks->members.at[imbalance->slowest];
    return MAX(member->end_ns - member->start_ns - member->own_ns - member->communication_ns, 0);
}

// A rank that waits about as much longer as another computes is waiting for that one, by some unknown means.
static bool waits_for(const struct ranks *ranks, const struct imbalance *waiter,
                      const struct imbalance *other)
{
    return waiter->is_waiting && !other->is_waiting && other->slowest != waiter->slowest &&
           explains(imbalance_excess_ns(other) +
                        MAX(unexplained_ns(ranks, other) - unexplained_ns(ranks, waiter), 0),
                    imbalance_excess_ns(waiter));
}

static const struct imbalance *find_greatest(const struct ranks *ranks)
{
    const struct imbalance *greatest = NULL;
    vec_each (imbalance, &ranks->imbalances)
        if (imbalance->range && matters(ranks, imbalance) &&
            (!greatest || waits_for(ranks, greatest, imbalance)))
            greatest = imbalance;
    return greatest;
}

// Of the ranges that hold the greatest excess, the innermost. One that a single rank has, such as a
// checkpoint, counts too.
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
    // Ranks may have different tasks, which take equally long.
    bool is_balanced = worst && worst->count < (int64_t)ranks->competitors && !whole;
    return is_balanced ? NULL : worst ? worst : whole;
}

struct search {
    struct ranks *ranks;
    const struct imbalance *worst;
    struct idmap places;
    VEC(struct bucket) buckets; // the group is 1 for the slowest, and 0 for the others
};

static void search_fini(struct search *search)
{
    idmap_fini(&search->places);
    vec_fini(&search->buckets);
}

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    struct search *search = context;
    const struct result_context *contexts = search->ranks->selection->result->contexts.at;
    int64_t at = event->context;
    while (at && contexts[at].range != search->worst->range)
        at = contexts[at].parent;
    uint32_t member = at || !search->worst->range ? ranks_owner(search->ranks, event, kind) : 0;
    if (!member || !search->ranks->members.at[member - 1].competes)
        return;
    uint32_t is_slowest = member - 1 == search->worst->slowest;
    uint64_t key = (uint64_t)event->stack << 1 | is_slowest;
    if (!idmap_get(&search->places, key)) {
        vec_push(&search->buckets, {.group = is_slowest, .stack = (stack_id)event->stack});
        idmap_put(&search->places, key, (uint32_t)search->buckets.count);
    }
    vec_slot(&search->buckets, idmap_get(&search->places, key) - 1)->value += event->value;
}

struct suspect {
    struct frame_label label;
    int64_t time_ns[2]; // of all the others, and of the slowest
    size_t depth;
    const struct bucket *last_counted;
};

typedef VEC(struct suspect) suspect_vec;

static void list_suspects(const struct search *search, suspect_vec *out)
{
    struct selection *selection = search->ranks->selection;
    SCOPED(interner_fini) struct interner labels = {0};
    vec_each (bucket, &search->buckets) {
        const frame_vec *frames = selection_frames(selection, bucket->stack);
        for (size_t depth = 0; depth < frames_before_wait(&selection->expander, frames); depth++) {
            struct frame_label label = frame_label(selection->result, &frames->at[depth], 0);
            struct suspect *suspect = vec_slot(out, intern(&labels, &label, sizeof label, NULL) - 1);
            suspect->label = label;
            suspect->depth = MAX(suspect->depth, depth);
            suspect->time_ns[bucket->group] += suspect->last_counted == bucket ? 0 : bucket->value;
            suspect->last_counted = bucket;
        }
    }
    vec_each (suspect, out)
        suspect->time_ns[0] /= (int64_t)search->ranks->competitors - 1;
}

// What the others spend in it, in hundredths of what the slowest does; all that is not rare counts alike.
static int64_t commonness(const struct suspect *suspect)
{
    return MIN(suspect->time_ns[0] / MAX(suspect->time_ns[1] / 100, 1), RARE_PERCENT);
}

// As for a slow instance: the user's own code before a library's, the outermost function that the others
// run least, and if they run them all the innermost that holds the excess.
static bool is_better(const struct suspect *a, const struct suspect *b)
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
    SCOPED(drop_vec) suspect_vec suspects = {0};
    list_suspects(search, &suspects);
    const struct suspect *best = NULL;
    vec_each (suspect, &suspects)
        if (explains(suspect->time_ns[1] - suspect->time_ns[0], imbalance_excess_ns(search->worst)) &&
            (!best || is_better(suspect, best)))
            best = suspect;
    return best ? findings_say(selection, "It spends %s in %s, and the others %s each.",
                               findings_time(selection, best->time_ns[1]),
                               findings_function(selection, &best->label),
                               findings_time(selection, best->time_ns[0]))
                : "No one function explains that.";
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
        if (bucket->group &&
            is_in_gpu_driver(selection->result, frames_stored_stack(&selection->expander, bucket->stack)))
            in_driver_ns += bucket->value;
    if (explains(in_driver_ns, imbalance_excess_ns(search->worst)))
        return " Most of that is in the GPU's driver: if its GPU waits for another rank, that one lags.";
    return search->worst->is_waiting ? " Most of its time is waiting: if that is for another rank, as "
                                       "through a file, that one lags."
                                     : "";
}

static const char *name_of(const struct selection *selection, const struct member *member)
{
    return member->rank == RESULT_ABSENT
               ? findings_say(selection, "The host %s", member->host)
               : findings_say(selection, "Rank %" PRId64 " on %s", member->rank, member->host);
}

// Ranks that lag by turns have equal sums, and all wait for one another.
static void add_turns(const struct ranks *ranks, struct table *out)
{
    const struct selection *selection = ranks->selection;
    int64_t least_ns = INT64_MAX;
    vec_each (member, &ranks->members)
        least_ns = member->competes ? MIN(least_ns, member->communication_ns) : least_ns;
    if (findings_matter(selection, least_ns, PARTS_IN_COMMUNICATION))
        findings_add(
            out, (struct finding){
                     .section = "notes",
                     .code = "no_straggler",
                     .title = findings_say(
                         selection, "No rank lags throughout, but each spends %s or more in communication",
                         findings_time(selection, least_ns)),
                     .detail = "Ranks that lag by turns look like that. If the steps are ranges, the slow "
                               "ones can be listed.",
                     .next_command = findings_command(selection, "outliers", NULL, NULL),
                 });
}

static void add_doubtful_waits(const struct ranks *ranks, struct table *out)
{
    const struct selection *selection = ranks->selection;
    const struct member *most = ranks->members.at;
    vec_each (member, &ranks->members)
        most = member->doubtful_ns > most->doubtful_ns ? member : most;
    if (findings_matter(selection, most->doubtful_ns, PARTS_OF_THE_RUN))
        findings_add(out, (struct finding){
                              .section = "notes",
                              .code = "uncounted_waits",
                              .title = findings_say(
                                  selection, "%s has %s of waits that are not in its own time",
                                  name_of(selection, most), findings_time(selection, most->doubtful_ns)),
                              .detail = "They are of a Python process that was taken for a wrapper, since "
                                        "its child computes more. Waits inside ranges always count.",
                              .next_command = findings_command(selection, "waits --group-by pid", NULL, NULL),
                          });
}

static bool add_straggler(struct ranks *ranks, struct table *out, struct error *err)
{
    struct selection *selection = ranks->selection;
    SCOPED(search_fini) struct search search = {.ranks = ranks, .worst = find_worst(ranks)};
    add_doubtful_waits(ranks, out);
    if (!search.worst) {
        add_turns(ranks, out);
        return true;
    }
    if (!selection_scan(selection, CPU_EVENTS | WAIT_EVENTS, add_event, &search, err))
        return false;
    const char *who = name_of(selection, &ranks->members.at[search.worst->slowest]);
    findings_add(out, (struct finding){
                          .section = "diagnoses",
                          .code = "straggler",
                          .title = findings_say(selection, "%s lags%s%s: it takes %s, and a typical one %s",
                                                who, search.worst->range ? " in " : "",
                                                selection->result->ranges.at[search.worst->range].name,
                                                findings_time(selection, search.worst->max_ns),
                                                findings_time(selection, search.worst->typical_ns)),
                          .detail = findings_say(selection, "%s%s Communication is not counted.",
                                                 describe_cause(&search), describe_doubt(&search)),
                          .next_command = findings_command(selection, "ranks", NULL, NULL),
                      });
    return true;
}

bool findings_add_ranks(struct selection *selection, struct table *out, struct error *err)
{
    const struct totals *totals = &selection->totals;
    SCOPED(ranks_fini) struct ranks ranks = {0};
    ranks_find(&ranks, selection);
    if (ranks.competitors > 1 && (!ranks_sum(&ranks, err) || !add_straggler(&ranks, out, err)))
        return false;
    if (totals->mpi_wait_ns >= totals->cpu_ns / 10 && findings_matter(selection, totals->mpi_wait_ns, 10))
        findings_add(out,
                     (struct finding){
                         .section = "diagnoses",
                         .code = "mpi_busy_wait",
                         .title = findings_say(selection, "%.0f%% of the CPU time is MPI's busy waiting",
                                               100.0 * (double)totals->mpi_wait_ns / (double)totals->cpu_ns),
                         .detail = "A rank polls while it waits for another, so that time does no work.",
                         .next_command = findings_command(selection, "hotspots --frames user --group-by line",
                                                          "--filter", "function=" MARKER_MPI_WAIT),
                     });
    return true;
}
