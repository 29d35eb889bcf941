// Sorts events into the groups of --group-by, by its keys of threads and of ranges. Without such keys there
// is one group. Keys of frames, such as `function`, are left to each report.
//
// A range is a span of time that the program marks through NVTX or ITT, and an instance is one run of it. The
// key `range` is the innermost range around an event on its own thread, and `during` is the range that was
// open at that time on any thread. `payload` is the value that the program attached to an instance.
#pragma once
#include "analysis/engine/range_filter.h"
#include "analysis/engine/stack_facts.h"
#include "analysis/engine/table.h"

// The values that make a group. What the keys do not cover is 0. Has no padding, so that it can be hashed.
struct group_key {
    wide_thread_id thread; // the first of the threads that the keys cannot tell apart
    const char *range, *domain, *during, *payload, *task;
};

// A group has an id, from 1 in the order in which groups are found, and a number, from 0. Callers see only
// numbers, which groups_renumber can change.
struct groups {
    struct result *result;
    const struct range_filter *filter;
    unsigned keys;          // the set of --group-by
    id_vec representatives; // by thread: the one that stands for it in a key; 0 if a filter leaves it out
    struct interner found;  // gives each group_key its id
    id_vec number_by_id, id_by_number;
    id_vec id_by_thread; // of its group, when there are no keys of ranges
    span_set during;     // the instances that the key `during` can name; a value is a range
    span_set payloads;   // the instances that have a payload; a value indexes `payload_texts`
    text_vec payload_texts;
    // For the key `task`, which the stack tells.
    const struct frame_expander *expander;
    struct stack_facts_cache facts_cache;
};

MUST_USE bool groups_init(struct groups *groups, const struct range_filter *filter,
                          const struct frame_expander *expander, struct error *err);
void groups_fini(struct groups *groups);

static inline bool groups_have_thread(const struct groups *groups, thread_id thread)
{
    return groups->representatives.at[thread] != 0;
}

static inline size_t groups_count(const struct groups *groups)
{
    return groups->id_by_number.count;
}

// These give a group's number, from 0, and add the group if it is new. The filters must keep the thread.
group_id groups_of_thread(struct groups *groups, thread_id thread);
// An event's group depends on the innermost range that holds it.
group_id groups_of_event(struct groups *groups, const struct event *event);
// A range's group depends on its thread and its own payload. The caller keeps ranges apart by name.
group_id groups_of_range(struct groups *groups, const struct range_event *range);

// Gives each group the number `ranks[its number]`.
void groups_renumber(struct groups *groups, const uint32_t *ranks);

// A column for each key that is not in `omitted`, and the internal column "group", which joins their values.
void groups_add_columns(const struct groups *groups, unsigned omitted, struct table *table);
void groups_put(const struct groups *groups, unsigned omitted, struct table *table, group_id group);
