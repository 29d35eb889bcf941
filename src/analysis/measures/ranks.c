#include "analysis/measures/ranks.h"

#include "common/base/alloc.h"
#include "common/base/text.h"

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return a->rank != b->rank ? COMPARE((uint64_t)a->rank, (uint64_t)b->rank) : strverscmp(a->host, b->host);
}

void ranks_find(struct ranks *ranks, struct selection *selection)
{
    const struct result *result = selection->result;
    SCOPED(drop_vec) VEC(bool) is_selected = {0};
    SCOPED(interner_fini) struct interner known = {0};
    bool has_ranks = false, added;
    ranks->selection = selection;
    vec_slot(&is_selected, result->processes.count);
    for (size_t thread = 1; thread < result->threads.count; thread++)
        is_selected.at[result->threads.at[thread].process] |=
            groups_have_thread(&selection->groups, (int64_t)thread);
    for (size_t id = 1; id < result->processes.count; id++) {
        struct member member = {result->processes.at[id].rank, result->processes.at[id].host,
                                .start_ns = INT64_MAX};
        if (is_selected.at[id] && intern(&known, &member, offsetof(struct member, is_compared), &added) &&
            added)
            vec_push(&ranks->members, member);
        has_ranks |= member.rank != RESULT_ABSENT;
    }
    vec_sort(&ranks->members, compare_members);
    vec_slot(&ranks->of_process, result->processes.count);
    for (size_t id = 1; ranks->members.count && id < result->processes.count; id++) {
        const struct result_process *process = &result->processes.at[id];
        struct member *member =
            bsearch(&(struct member){process->rank, .host = process->host}, ranks->members.at,
                    ranks->members.count, sizeof *member, compare_members);
        if (!member || !is_selected.at[id])
            continue;
        ranks->of_process.at[id] = (uint32_t)(member - ranks->members.at) + 1;
        member->start_ns = MIN(member->start_ns, MAX(process->start_ns, selection->totals.from_ns));
        member->end_ns = MAX(member->end_ns, MIN(process->end_ns, selection->totals.to_ns));
    }
    vec_each (member, &ranks->members) {
        bool is_launcher = has_ranks && member->rank == RESULT_ABSENT;
        member->is_compared = !is_launcher && member->end_ns >= selection->totals.from_ns;
        ranks->compared_count += member->is_compared;
    }
}

static bool is_communication(const struct result_function *function)
{
    static const char *const modules[] = {"libmpi*",
                                          "libopen-pal*",
                                          "libucp*",
                                          "libfabric*",
                                          "libnccl*",
                                          "librccl*",
                                          "MPI.*.so",
                                          "mpi4py*",
                                          "libgloo*",
                                          "torch.distributed.distributed_c10d",
                                          "torch.distributed.rendezvous"};
    static const char *const names[] = {"c10d::*Work*::wait*", "c10d::Reducer::finalize_backward*",
                                        "c10d::TCPStore::*", "gloo::*"};
    bool matches = false;
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        matches |= text_matches(modules[i], function->module);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        matches |= text_matches(names[i], function->name);
    return matches;
}

// The user's code is no communication even below a communication library's frames: `python -m mpi4py` and the
// workers of mpi4py.futures call it from there.
static bool is_program(const struct result_function *function)
{
    return function->kind == FRAME_PYTHON &&
           (function->origin == ORIGIN_USER || strcmp(function->module, "runpy") == 0);
}

// Marks the stacks that are inside a communication library. A stack's parent always has a lower id.
static void find_communication(struct ranks *ranks)
{
    enum { INHERITS, BEGINS, ENDS };
    const struct result *result = ranks->selection->result;
    SCOPED(drop_memory) char *of_function = alloc_zeroed(result->functions.count, 1);
    for (size_t id = 0; id < result->functions.count; id++) {
        const struct result_function *function = &result->functions.at[id];
        of_function[id] = (char)(is_communication(function) ? BEGINS
                                 : is_program(function)     ? ENDS
                                                            : INHERITS);
    }
    vec_push(&ranks->communicating, false);
    for (size_t id = 1; id < result->stacks.count; id++) {
        const struct result_location *location = &result->locations.at[result->stacks.at[id].location];
        char effect =
            of_function[location->frame_count ? result->frames.at[location->first_frame].function : 0];
        vec_push(&ranks->communicating,
                 effect == BEGINS ||
                     (effect == INHERITS && ranks->communicating.at[result->stacks.at[id].parent]));
    }
}

// What a process's main thread did.
struct candidate {
    int64_t cpu_ns;
    bool communicates;
};

struct leader_search {
    struct ranks *ranks;
    struct candidate *candidates; // by process
};

static bool communicates(const struct ranks *ranks, const struct event *event)
{
    return ranks->communicating.at[frames_stored_stack(&ranks->selection->expander, (stack_id)event->stack)];
}

static void add_to_candidate(void *context, const struct event *event, enum event_kind kind)
{
    struct leader_search *leader_search = context;
    struct selection *selection = leader_search->ranks->selection;
    if (!result_is_first_thread(selection->result, event->thread) ||
        selection_stack_facts(selection, event->stack).in_worker_process)
        return;
    struct candidate *candidate =
        &leader_search->candidates[selection->result->threads.at[event->thread].process];
    candidate->cpu_ns += kind == EVENT_SAMPLE ? event->value : 0;
    candidate->communicates |= communicates(leader_search->ranks, event);
}

// A score for choosing a rank's leader among its processes, which include wrappers, launchers and helpers. In
// order of importance: it runs Python, it lives for most of the rank's time, it communicates, and its main
// thread computes most.
static int64_t leader_score(const struct member *member, const struct result_process *process,
                            struct candidate candidate)
{
    bool lasts = process->end_ns - process->start_ns > (member->end_ns - member->start_ns) / 2;
    return (int64_t)(*process->python != '\0') << 62 | (int64_t)lasts << 61 |
           (int64_t)candidate.communicates << 60 | (candidate.cpu_ns & ((INT64_C(1) << 60) - 1));
}

static bool find_leaders(struct ranks *ranks, struct error *err)
{
    const struct result *result = ranks->selection->result;
    SCOPED(drop_memory)
    struct candidate *candidates = alloc_zeroed(result->processes.count, sizeof *candidates);
    if (result->processes.count - 1 > ranks->members.count &&
        !selection_scan_whole(ranks->selection, 1U << EVENT_SAMPLE | WAIT_EVENTS, add_to_candidate,
                              &(struct leader_search){ranks, candidates}, err))
        return false;
    for (process_id id = 1; id < result->processes.count; id++) {
        if (!ranks->of_process.at[id])
            continue;
        struct member *member = &ranks->members.at[ranks->of_process.at[id] - 1];
        process_id leader = member->leader;
        int64_t score = leader_score(member, &result->processes.at[id], candidates[id]);
        if (!leader || score > leader_score(member, &result->processes.at[leader], candidates[leader]))
            member->leader = id;
    }
    vec_each (member, &ranks->members)
        member->leader_communicates = candidates[member->leader].communicates;
    return true;
}

static uint32_t member_of(const struct ranks *ranks, const struct event *event)
{
    return ranks->of_process.at[ranks->selection->result->threads.at[event->thread].process];
}

// Outside ranges (where an event's `context` is 0), only the waits of the leader's main thread count. A
// helper waits all the time, whatever its rank does.
static bool counts_for_rank(struct ranks *ranks, const struct event *event, enum event_kind kind)
{
    const struct result *result = ranks->selection->result;
    uint32_t member = member_of(ranks, event);
    return kind != EVENT_WAIT || event->context ||
           (member && ranks->members.at[member - 1].leader == result->threads.at[event->thread].process &&
            result_is_first_thread(result, event->thread));
}

// Whether this is a wait of the leader's parent that a mere wrapper would not make. A wrapper only waits for
// the rank to end, so this process may be the real rank, with a helper that computes more than it does.
static bool is_doubtful(struct ranks *ranks, const struct member *member, const struct wait_event *wait)
{
    const struct event *event = (const struct event *)wait;
    const struct result *result = ranks->selection->result;
    const struct result_process *process = &result->processes.at[result->threads.at[event->thread].process];
    if (member->leader_communicates || !*process->python || event->context ||
        process->pid != result->processes.at[member->leader].parent_pid ||
        !result_is_first_thread(result, event->thread))
        return false;
    struct stack_facts facts = selection_stack_facts(ranks->selection, event->stack);
    return !wait_is_join(result, wait) && !wait_is_idle(result, &facts, wait);
}

uint32_t ranks_whose_own_time(struct ranks *ranks, const struct event *event, enum event_kind kind)
{
    struct selection *selection = ranks->selection;
    if (!counts_for_rank(ranks, event, kind) || communicates(ranks, event))
        return 0;
    if (kind != EVENT_WAIT)
        return selection_is_effective(selection, event) ? member_of(ranks, event) : 0;
    struct stack_facts facts = selection_stack_facts(selection, event->stack);
    return wait_is_idle(selection->result, &facts, (const struct wait_event *)event)
               ? 0
               : member_of(ranks, event);
}

static void add_own_time(struct ranks *ranks, range_id range, uint32_t member, int64_t time_ns,
                         enum event_kind kind)
{
    uint64_t key = (uint64_t)range << 32 | member;
    uint32_t position = idmap_get(&ranks->positions, key);
    if (!position) {
        vec_push(&ranks->times, {.range = range, .member = member});
        position = (uint32_t)ranks->times.count;
        idmap_put(&ranks->positions, key, position);
    }
    struct own_time *own = &ranks->times.at[position - 1];
    if (own->last_counted == ranks->events) // a range may be inside itself
        return;
    own->time_ns += time_ns;
    own->cpu_ns += kind == EVENT_WAIT ? 0 : time_ns;
    own->last_counted = ranks->events;
}

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    struct ranks *ranks = context;
    const struct result_context *contexts = ranks->selection->result->contexts.at;
    uint32_t id = member_of(ranks, event);
    if (!id)
        return;
    struct member *member = &ranks->members.at[id - 1];
    int64_t own_ns = ranks_whose_own_time(ranks, event, kind) ? event->value : 0;
    *(kind == EVENT_WAIT ? &member->wait_ns : &member->cpu_ns) += event->value;
    member->own_ns += own_ns;
    member->communication_ns +=
        counts_for_rank(ranks, event, kind) && communicates(ranks, event) ? event->value : 0;
    member->busy_wait_ns += selection_waits_for_mpi(ranks->selection, event) ? event->value : 0;
    if (!member->is_compared)
        return;
    if (kind == EVENT_WAIT && is_doubtful(ranks, member, (const struct wait_event *)event))
        member->doubtful_ns += event->value;
    ranks->events++;
    add_own_time(ranks, 0, id - 1, own_ns, kind);
    for (context_id open = (context_id)event->context; open; open = contexts[open].parent)
        add_own_time(ranks, contexts[open].range, id - 1, own_ns, kind);
}

static int compare_times(const void *left, const void *right)
{
    const struct own_time *a = left, *b = right;
    return a->range != b->range ? COMPARE(a->range, b->range) : COMPARE(a->time_ns, b->time_ns);
}

static int compare_imbalances(const void *left, const void *right)
{
    const struct imbalance *a = left, *b = right;
    return imbalance_excess_ns(a) != imbalance_excess_ns(b)
               ? COMPARE(imbalance_excess_ns(b), imbalance_excess_ns(a))
               : COMPARE(a->range, b->range);
}

// `sorted` has the own times in one range, the least first. Members that lack the range count with a time of
// 0.
static struct imbalance imbalance_of(const struct ranks *ranks, const struct own_time *sorted, size_t count)
{
    size_t lacking = ranks->compared_count - count, middle = (MAX(ranks->compared_count, 2) - 1) / 2;
    const struct own_time *slowest = &sorted[count - 1];
    struct imbalance imbalance = {.range = sorted->range,
                                  .slowest = slowest->member,
                                  .count = (int64_t)count,
                                  .min_ns = lacking ? 0 : sorted->time_ns,
                                  .max_ns = slowest->time_ns,
                                  .typical_ns = middle < lacking ? 0 : sorted[middle - lacking].time_ns,
                                  .is_waiting = slowest->cpu_ns < slowest->time_ns / 2};
    for (size_t i = 0; i < count; i++)
        imbalance.mean_ns += sorted[i].time_ns / (int64_t)ranks->compared_count;
    return imbalance;
}

bool ranks_sum(struct ranks *ranks, struct error *err)
{
    find_communication(ranks);
    if (!find_leaders(ranks, err) ||
        !selection_scan(ranks->selection, CPU_EVENTS | WAIT_EVENTS, add_event, ranks, err))
        return false;
    vec_sort(&ranks->times, compare_times);
    for (size_t first = 0, end = 0; first < ranks->times.count; first = end) {
        while (end < ranks->times.count && ranks->times.at[end].range == ranks->times.at[first].range)
            end++;
        vec_push(&ranks->imbalances, imbalance_of(ranks, ranks->times.at + first, end - first));
    }
    vec_sort(&ranks->imbalances, compare_imbalances);
    return true;
}

void ranks_fini(struct ranks *ranks)
{
    vec_fini(&ranks->members);
    vec_fini(&ranks->of_process);
    vec_fini(&ranks->imbalances);
    vec_fini(&ranks->communicating);
    idmap_fini(&ranks->positions);
    vec_fini(&ranks->times);
}
