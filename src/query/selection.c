#include "query/selection.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "query/filter.h"

enum { UNDECIDED, KEPT, DROPPED };

// A filter sees what the mode shows, and the mixed stack too: `--frames python` can then tell which
// Python code leads into a native function.
static bool keeps_stack(struct selection *selection, uint32_t stack)
{
    const struct query *query = selection->query;
    char *verdict = vec_slot(&selection->stack_verdicts, stack);
    if (*verdict == UNDECIDED && query_filtered_keys(query) & FRAME_KEYS) {
        SCOPED(drop_vec) frame_vec frames = {0};
        frames_expand(&selection->expander, stack, FRAMES_MIXED, &frames);
        if (query->frames != FRAMES_MIXED)
            vec_each (frame, selection_frames(selection, stack))
                vec_push(&frames, *frame);
        *verdict = filter_keeps_frames(query, selection->profile, &frames) ? KEPT : DROPPED;
    }
    return *verdict != DROPPED;
}

struct scan {
    struct selection *selection;
    void (*visit)(void *context, const struct event *event, enum event_kind kind);
    void *context;
    enum event_kind kind;
};

static void visit_if_selected(void *context, const struct event *whole)
{
    const struct scan *scan = context;
    struct selection *selection = scan->selection;
    struct event event = *whole;
    event.time_ns = MAX(whole->time_ns, selection->from_ns);
    event.duration_ns = MIN(whole->time_ns + whole->duration_ns, selection->to_ns) - event.time_ns;
    bool in_span = whole->duration_ns
                       ? event.duration_ns > 0
                       : whole->time_ns >= selection->from_ns && whole->time_ns < selection->to_ns;
    if (!in_span || selection->thread_groups.at[event.thread] == NOT_SELECTED ||
        !keeps_stack(selection, (uint32_t)event.stack))
        return;
    if (whole->duration_ns && event.duration_ns != whole->duration_ns)
        event.value = (int64_t)((__int128)whole->value * event.duration_ns / whole->duration_ns);
    scan->visit(scan->context, &event, scan->kind);
}

bool selection_scan(struct selection *selection,
                    void (*visit)(void *context, const struct event *event, enum event_kind kind),
                    void *context, struct error *err)
{
    static const enum event_kind kinds[] = {EVENT_SAMPLE, EVENT_TAIL, EVENT_UNSAMPLED};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (!profile_scan(selection->profile, kinds[i], selection->from_ns, selection->to_ns,
                          visit_if_selected, &(struct scan){selection, visit, context, kinds[i]}, err))
            return false;
    return true;
}

static void group_threads(struct selection *selection)
{
    SCOPED(interner_fini) struct interner groups = {0};
    for (uint32_t thread = 0; thread < selection->profile->threads.count; thread++) {
        struct thread_key values[KEY_COUNT] = {0};
        for (enum key key = KEY_THREAD; key < KEY_COUNT; key++)
            if (selection->query->group_by & 1U << key)
                values[key] = filter_thread_key(selection->profile, thread, key);
        bool kept = thread && filter_keeps_thread(selection->query, selection->profile, thread),
             added = false;
        vec_push(&selection->thread_groups,
                 kept ? intern(&groups, values, sizeof values, &added) - 1 : NOT_SELECTED);
        if (added)
            vec_push(&selection->groups, thread);
    }
}

struct summing {
    struct selection *selection;
    struct idmap buckets;
    bool *has_events; // by thread
};

static void add_to_bucket(void *context, const struct event *event, enum event_kind kind)
{
    struct summing *summing = context;
    struct selection *selection = summing->selection;
    uint32_t group = selection->thread_groups.at[event->thread];
    uint64_t key = (uint64_t)group << 32 | (uint64_t)event->stack;
    uint32_t id = idmap_get(&summing->buckets, key);
    if (!id) {
        vec_push(&selection->buckets, {.group = group, .stack = (uint32_t)event->stack});
        idmap_put(&summing->buckets, key, id = (uint32_t)selection->buckets.count);
    }
    selection->buckets.at[id - 1].value += event->value;
    selection->buckets.at[id - 1].samples += kind == EVENT_SAMPLE;
    selection->totals.cpu_ns += event->value;
    selection->totals.samples += kind == EVENT_SAMPLE;
    selection->totals.unsampled_ns += kind == EVENT_UNSAMPLED ? event->value : 0;
    summing->has_events[event->thread] = true;
}

struct ranked_group {
    int64_t value;
    uint32_t group, thread;
};

static int compare_groups(const void *left, const void *right)
{
    const struct ranked_group *a = left, *b = right;
    return a->value != b->value ? COMPARE(b->value, a->value) : COMPARE(a->group, b->group);
}

static void rank_groups(struct selection *selection)
{
    size_t count = selection->groups.count;
    SCOPED(drop_memory) struct ranked_group *ranked = alloc_zeroed(count, sizeof *ranked);
    SCOPED(drop_memory) uint32_t *rank = alloc_zeroed(count, sizeof *rank);
    for (uint32_t i = 0; i < count; i++)
        ranked[i] = (struct ranked_group){0, i, selection->groups.at[i]};
    vec_each (bucket, &selection->buckets)
        ranked[bucket->group].value += bucket->value;
    qsort(ranked, count, sizeof *ranked, compare_groups);
    for (uint32_t i = 0; i < count; i++) {
        rank[ranked[i].group] = i;
        selection->groups.at[i] = ranked[i].thread;
    }
    vec_each (bucket, &selection->buckets)
        bucket->group = rank[bucket->group];
    vec_each (group, &selection->thread_groups)
        *group = *group == NOT_SELECTED ? NOT_SELECTED : rank[*group];
}

// An idle thread counts too, unless the query asks for certain frames.
static void count_threads(struct selection *selection, const bool *has_events)
{
    const struct profile *profile = selection->profile;
    bool needs_events = query_filtered_keys(selection->query) & FRAME_KEYS;
    SCOPED(idmap_fini) struct idmap pids = {0}, tids = {0};
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.at[i];
        uint64_t pid = (uint64_t)profile->processes.at[thread->process].pid;
        bool alive = selection->thread_groups.at[i] != NOT_SELECTED && thread->start_ns < selection->to_ns &&
                     thread->end_ns >= selection->from_ns;
        if (thread->tid && (has_events[i] || (alive && !needs_events))) {
            idmap_put(&pids, pid, 1);
            idmap_put(&tids, pid << 32 | (uint32_t)thread->tid, 1);
        }
    }
    selection->totals.processes = (int64_t)pids.count;
    selection->totals.threads = (int64_t)tids.count;
}

static void sum_failed_unwinds(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    SCOPED(drop_memory) bool *failed = alloc_zeroed(profile->stacks.count, sizeof *failed);
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct profile_location *location = &profile->locations.at[profile->stacks.at[i].location];
        uint32_t function = location->frame_count ? profile->frames.at[location->first_frame].function : 0;
        failed[i] = failed[profile->stacks.at[i].parent] || function == selection->expander.unwind_failed ||
                    function == selection->expander.native_cut;
    }
    vec_each (bucket, &selection->buckets)
        selection->totals.unwind_failed_ns += failed[bucket->stack] ? bucket->value : 0;
}

bool selection_init(struct selection *selection, struct profile *profile, const struct query *query,
                    struct error *err)
{
    *selection = (struct selection){.profile = profile, .query = query};
    if (!query_time_span(query, profile->start_unix_ns, &selection->from_ns, &selection->to_ns, err))
        return false;
    selection->totals.from_ns = MIN(selection->from_ns, profile->elapsed_ns);
    selection->totals.to_ns = MIN(selection->to_ns, profile->elapsed_ns);
    frame_expander_init(&selection->expander, profile, query->no_inline);
    group_threads(selection);

    SCOPED(drop_memory) bool *has_events = alloc_zeroed(profile->threads.count, sizeof *has_events);
    struct summing summing = {.selection = selection, .has_events = has_events};
    bool scanned = selection_scan(selection, add_to_bucket, &summing, err);
    idmap_fini(&summing.buckets);
    rank_groups(selection);
    count_threads(selection, has_events);
    sum_failed_unwinds(selection);
    return scanned;
}

void selection_fini(struct selection *selection)
{
    vec_fini(&selection->buckets);
    vec_fini(&selection->groups);
    vec_fini(&selection->thread_groups);
    vec_fini(&selection->stack_verdicts);
    vec_fini(&selection->frames);
}

const frame_vec *selection_frames(struct selection *selection, uint32_t stack)
{
    frames_expand(&selection->expander, stack, selection->query->frames, &selection->frames);
    return &selection->frames;
}

void selection_add_group_columns(const struct selection *selection, struct table *table)
{
    for (enum key key = KEY_THREAD; key < KEY_COUNT; key++)
        if (selection->query->group_by & 1U << key)
            table_add_column(table, key_names[key],
                             filter_thread_key(selection->profile, 0, key).text ? COLUMN_TEXT
                                                                                : COLUMN_NUMBER);
    table_add_internal_column(table, "group", COLUMN_TEXT);
}

void selection_put_group(const struct selection *selection, struct table *table, uint32_t group)
{
    SCOPED(drop_vec) buffer title = {0};
    for (enum key key = KEY_THREAD; key < KEY_COUNT; key++) {
        if (!(selection->query->group_by & 1U << key))
            continue;
        struct thread_key value = filter_thread_key(selection->profile, selection->groups.at[group], key);
        buffer_add_text(&title, title.count ? ", " : "");
        if (value.text) {
            table_put_text(table, value.text);
            buffer_add_text(&title, *value.text ? value.text : "(unnamed)");
        } else if (value.number == PROFILE_ABSENT) {
            table_put_absent(table);
            buffer_printf(&title, "no %s", key_names[key]);
        } else {
            table_put_number(table, value.number);
            buffer_printf(&title, "%s %" PRId64, key_names[key], value.number);
        }
    }
    table_put_text(table, title.count ? intern_text(&selection->profile->texts, title.at) : "");
}
