// Each thread's life, in parts that add up to it.
#include "base/alloc.h"
#include "query/views.h"

struct parts {
    int64_t cpu_ns, wait_ns[WAIT_KIND_COUNT], run_delay_ns, gil_held_ns;
    bool has_events;
};

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    struct parts *parts = (struct parts *)context + event->thread;
    int64_t *part = kind == EVENT_WAIT       ? &parts->wait_ns[((const struct wait_event *)event)->kind]
                    : kind == EVENT_RUNNABLE ? &parts->run_delay_ns
                    : kind == EVENT_GIL_HELD ? &parts->gil_held_ns
                                             : &parts->cpu_ns;
    *part += event->value;
    parts->has_events = true;
}

static int64_t recorded_life_ns(const struct selection *selection, const struct profile_thread *thread)
{
    int64_t from_ns = MAX(thread->start_ns, selection->from_ns),
            to_ns = MIN(thread->end_ns, selection->to_ns), life_ns = to_ns - from_ns;
    vec_each (pause, &selection->profile->pauses)
        life_ns -= MAX(MIN(pause->end_ns, to_ns) - MAX(pause->start_ns, from_ns), 0);
    return life_ns;
}

// The scheduler's delay includes that after each waking, which the wait already has: it gets only what is
// left.
static void put_thread(const struct selection *selection, const struct profile_thread *thread,
                       const struct parts *parts, bool is_whole, struct table *out)
{
    int64_t known_ns = parts->cpu_ns;
    for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
        known_ns += parts->wait_ns[kind];
    int64_t life_ns = MAX(recorded_life_ns(selection, thread), known_ns),
            runnable_ns = MIN(parts->run_delay_ns, life_ns - known_ns);
    table_add_row(out, 0, 0);
    table_put_number(out, selection->profile->processes.at[thread->process].pid);
    table_put_number(out, thread->tid);
    table_put_text(out, thread->name);
    table_put_number(out, life_ns);
    table_put_number(out, parts->cpu_ns);
    for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
        table_put_number(out, parts->wait_ns[kind]);
    const int64_t rest[] = {runnable_ns, life_ns - known_ns - runnable_ns};
    for (size_t i = 0; i < COUNT_OF(rest); i++) {
        if (is_whole)
            table_put_number(out, rest[i]);
        else
            table_put_absent(out);
    }
    table_put_number(out, parts->gil_held_ns);
}

bool view_threads(struct selection *selection, struct table *out, struct error *err)
{
    static const char *const times[] = {"life_s",  "cpu_s",      "gil_wait_s", "lock_wait_s", "io_wait_s",
                                        "sleep_s", "runnable_s", "other_s",    "gil_held_s"};
    const struct profile *profile = selection->profile;
    if (selection->query->group_by)
        return error_wrong_call(
            err,
            "threads has a row for each thread; try `plait report hotspots --metric wall --group-by KEY`");
    SCOPED(drop_memory) struct parts *parts = alloc_zeroed(profile->threads.count, sizeof *parts);
    if (!selection_needs_waits(selection, err) ||
        !selection_scan(selection, CPU_EVENTS | WAIT_EVENTS | 1 << EVENT_RUNNABLE | 1 << EVENT_GIL_HELD,
                        add_event, parts, err))
        return false;
    table_add_column(out, "pid", COLUMN_NUMBER);
    table_add_column(out, "tid", COLUMN_NUMBER);
    table_add_column(out, "thread", COLUMN_TEXT);
    for (size_t i = 0; i < COUNT_OF(times); i++)
        table_add_column(out, times[i], COLUMN_SECONDS);
    bool is_whole = !(query_filtered_keys(selection->query) & (FRAME_KEYS | RANGE_KEYS));
    for (size_t i = 1; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.at[i];
        bool was_alive = is_whole && groups_have_thread(&selection->groups, (int64_t)i) &&
                         recorded_life_ns(selection, thread) > 0;
        if (thread->tid && (parts[i].has_events || was_alive))
            put_thread(selection, thread, &parts[i], is_whole, out);
    }
    return table_sort(out, "cpu_s", err);
}
