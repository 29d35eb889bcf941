#include "query/resident.h"

#include "base/alloc.h"
#include "base/numbers.h"

struct change {
    int64_t time_ns, bytes; // by how much
    uint32_t group;
};

struct gathering {
    struct selection *selection;
    VEC(struct change) changes;
    int64_t *bytes; // by thread: each process reports on its first
};

static int64_t end_of(const struct profile *profile, int64_t thread)
{
    return profile->processes.at[profile->threads.at[thread].process].end_ns;
}

static void add_change(struct gathering *gathering, int64_t thread, int64_t time_ns, int64_t bytes)
{
    vec_push(&gathering->changes, {time_ns, bytes - gathering->bytes[thread],
                                   groups_of_thread(&gathering->selection->groups, thread)});
    gathering->bytes[thread] = bytes;
}

static void gather(void *context, const struct event *event)
{
    struct gathering *gathering = context;
    if (groups_have_thread(&gathering->selection->groups, event->thread) &&
        event->time_ns <= end_of(gathering->selection->profile, event->thread))
        add_change(gathering, event->thread, event->time_ns, event->value);
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return a->group != b->group ? COMPARE(a->group, b->group) : COMPARE(a->time_ns, b->time_ns);
}

bool resident_scan(struct selection *selection,
                   void (*visit)(void *context, uint32_t group, int64_t from_ns, int64_t to_ns,
                                 int64_t bytes),
                   void *context, struct error *err)
{
    struct profile *profile = selection->profile;
    SCOPED(drop_memory) int64_t *bytes = alloc_zeroed(profile->threads.count, sizeof *bytes);
    struct gathering gathering = {.selection = selection, .bytes = bytes};
    bool scanned = profile_scan(profile, EVENT_RESIDENT, 0, selection->to_ns, gather, &gathering, err);
    for (size_t thread = 0; thread < profile->threads.count; thread++)
        if (bytes[thread]) // a reading at its very end still counts
            add_change(&gathering, (int64_t)thread, end_of(profile, (int64_t)thread) + 1, 0);
    vec_sort(&gathering.changes, compare_changes);

    int64_t sum = 0; // each group's changes add up to nothing
    for (size_t i = 0; i + 1 < gathering.changes.count; i++) {
        const struct change *change = &gathering.changes.at[i];
        int64_t from_ns = MAX(change[0].time_ns, selection->totals.from_ns),
                to_ns = MIN(change[1].time_ns, selection->totals.to_ns);
        if ((sum += change->bytes) > 0 && from_ns < to_ns)
            visit(context, change->group, from_ns, to_ns, sum);
    }
    vec_fini(&gathering.changes);
    return scanned;
}
