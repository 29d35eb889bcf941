#include "record/pools/choice.h"

// How much speaks for a caller, from least to most.
enum evidence {
    NO_EVIDENCE,
    WAITS_FOR_OTHER_THINGS, // it has been waiting in the library since before the workers got busy
    HAS_LEFT,               // the work may be left over from its last call
    MAY_BE_INSIDE,          // it was seen inside on one side of the instant, and outside on the other
    IS_INSIDE,
};

struct candidate {
    enum evidence evidence;
    const struct visit *visit; // the nearest
    int64_t distance_ns;
};

// A caller's last visit that began by some instant, and its first after that. Either may be NULL.
struct neighbours {
    const struct visit *before, *after;
    int64_t since_ns, until_ns; // INT64_MAX for none
};

static struct neighbours find_neighbours(const struct pool_caller *caller, int64_t time_ns)
{
    size_t low = 0;
    for (size_t high = caller->visits.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (caller->visits.at[middle].from_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    struct neighbours found = {.since_ns = INT64_MAX, .until_ns = INT64_MAX};
    if (low > 0) {
        found.before = &caller->visits.at[low - 1];
        found.since_ns = MAX(time_ns - found.before->to_ns, 0);
    }
    if (low < caller->visits.count) {
        found.after = &caller->visits.at[low];
        found.until_ns = found.after->from_ns - time_ns;
    }
    return found;
}

static bool stays_inside(const struct neighbours *visits)
{
    return visits->before && visits->after && !visits->before->left_ns;
}

static bool has_left_by(const struct visit *visit, int64_t time_ns)
{
    return visit->left_ns && visit->left_ns <= time_ns;
}

// The callers of listed pools do a share of the work, so they are sampled in the library.
static struct candidate consider_for_listed(const struct question *question, const struct neighbours *visits)
{
    struct candidate found = {.visit = visits->until_ns < visits->since_ns ? visits->after : visits->before,
                              .distance_ns = MIN(visits->since_ns, visits->until_ns)};
    // A caller that has not been seen since it was inside is asleep there, until its workers are done.
    bool is_asleep = visits->before && !has_left_by(visits->before, question->time_ns);
    if (stays_inside(visits) || found.distance_ns <= question->near_ns)
        found.evidence = IS_INSIDE;
    else if (is_asleep || found.distance_ns < LONGEST_SPIN_NS)
        found.evidence = HAS_LEFT;
    return found;
}

// A thread may wait in the library for something else, such as a message. It then waits where no worker has
// ever been waited for, and the workers have had nothing to do meanwhile.
static bool waits_for_other_things(const struct pool *pool, const struct visit *wait)
{
    return pool->has_seen_wakes && !idmap_get(&pool->waits_for_workers, wait->site) &&
           wait->from_ns < pool->busy_since_ns;
}

// Whether the caller has handed over work that it will collect later, and the workers have not rested since.
static bool has_work_in_progress(const struct pool *pool, const struct visit *visit)
{
    return visit->kind == VISIT_WAKES && idmap_get(&pool->asynchronous_wakes, visit->site) &&
           visit->to_ns > pool->rested_from_ns;
}

static struct candidate consider_for_unlisted(const struct question *question,
                                              const struct neighbours *visits)
{
    const struct pool *pool = question->pool;
    const struct visit *before = visits->before, *after = visits->after;
    if (before && before->kind == VISIT_WAITS && !visits->since_ns)
        return (struct candidate){waits_for_other_things(pool, before) ? WAITS_FOR_OTHER_THINGS : IS_INSIDE,
                                  before, 0};

    // Work does not come before the wake or the start that hands it over, nor before the thread was last seen
    // elsewhere.
    bool may_be_for_next = after && (after->kind == VISIT_RUNS || after->kind == VISIT_WAITS) &&
                           after->seen_before_ns <= question->time_ns;
    bool has_started_thread = before && before->kind == VISIT_STARTS_THREAD;
    bool is_for_next = may_be_for_next && (has_started_thread || visits->until_ns < visits->since_ns);
    struct candidate found = {.visit = is_for_next ? after : before,
                              .distance_ns = is_for_next ? visits->until_ns : visits->since_ns};
    if (!found.visit)
        return found;
    bool is_near_sample = found.visit->kind == VISIT_RUNS && found.distance_ns <= question->near_ns;
    if (stays_inside(visits) || is_near_sample || has_work_in_progress(pool, found.visit))
        found.evidence = IS_INSIDE;
    else if (is_for_next || (before->kind != VISIT_WAITS && !has_left_by(before, question->time_ns)))
        found.evidence = MAY_BE_INSIDE;
    else
        found.evidence = HAS_LEFT;
    return found;
}

static struct candidate consider(const struct question *question, const struct pool_caller *caller)
{
    if (!caller->counts)
        return (struct candidate){0};
    struct neighbours visits = find_neighbours(caller, question->time_ns);
    struct candidate found = pool_is_listed(question->pool) ? consider_for_listed(question, &visits)
                                                            : consider_for_unlisted(question, &visits);
    if (found.evidence == HAS_LEFT && !question->may_outlast_call)
        found.evidence = NO_EVIDENCE;
    return found;
}

// An OpenMP team is made by the thread that it serves. Other pools serve any thread.
static bool is_own_team(const struct pool_caller *caller, pid_t creator)
{
    return caller->pool->library->pool.kind == POOL_OPENMP && caller->tid == creator;
}

struct choice choice_make(const struct question *question)
{
    struct choice choice = {0};
    struct candidate best = {0};
    vec_each (place, &question->pool->callers) {
        const struct pool_caller *caller = *place;
        struct candidate other = consider(question, caller);
        if (other.evidence == NO_EVIDENCE)
            continue;
        bool is_certain = is_own_team(caller, question->creator);
        bool is_as_good = other.evidence == best.evidence;
        bool are_both_inside =
            is_as_good && (best.evidence == IS_INSIDE || best.evidence == WAITS_FOR_OTHER_THINGS);
        bool is_nearer = is_as_good && !are_both_inside && other.distance_ns < best.distance_ns;
        if (is_certain || other.evidence > best.evidence || is_nearer) {
            best = other;
            caller_fini(&choice.caller);
            choice = (struct choice){caller->tid, pool_caller_of_visit(question->pool, other.visit),
                                     caller->own_pool};
        } else if (are_both_inside) {
            struct caller alternative = pool_caller_of_visit(question->pool, other.visit);
            caller_add_alternative(&choice.caller, &alternative);
            caller_fini(&alternative);
            if (choice.own_pool != caller->own_pool)
                choice.own_pool = NULL;
        }
        if (is_certain)
            break;
    }
    return choice;
}

const struct pool_caller *choice_likely_caller(const struct pool *pool, pid_t creator)
{
    const struct pool_caller *latest = NULL;
    vec_each (place, &pool->callers) {
        const struct pool_caller *caller = *place;
        if (is_own_team(caller, creator))
            return caller;
        if (caller->counts &&
            (!latest || pool_caller_last_visit(caller)->to_ns > pool_caller_last_visit(latest)->to_ns))
            latest = caller;
    }
    return latest;
}
