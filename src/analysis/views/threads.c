#include "analysis/measures/thread_parts.h"
#include "analysis/views/views.h"
#include "common/base/alloc.h"
#include "common/base/numbers.h"

static void put_thread(const struct result *result, const struct result_thread *thread,
                       const struct thread_parts *parts, bool is_whole, struct table *out)
{
    table_add_row(out, 0, 0);
    table_put_number(out, result->processes.at[thread->process].pid);
    table_put_number(out, thread->tid);
    table_put_text(out, thread->name);
    table_put_number(out, parts->life_ns);
    table_put_number(out, parts->cpu_ns);
    for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
        table_put_number(out, parts->wait_ns[kind]);
    const int64_t rest[] = {parts->runnable_ns, parts->other_ns};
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
    const struct result *result = selection->result;
    if (selection->query->group_by)
        return error_wrong_call(
            err,
            "threads has a row for each thread; try `plait report hotspots --metric wall --group-by KEY`");
    SCOPED(drop_memory) struct thread_parts *parts = alloc_zeroed(result->threads.count, sizeof *parts);
    if (!selection_needs_waits(selection, err) || !thread_parts_sum(selection, parts, err))
        return false;
    table_add_column(out, "pid", COLUMN_NUMBER);
    table_add_column(out, "tid", COLUMN_NUMBER);
    table_add_column(out, "thread", COLUMN_TEXT);
    for (size_t i = 0; i < COUNT_OF(times); i++)
        table_add_column(out, times[i], COLUMN_SECONDS);
    bool is_whole = !(query_filtered_keys(selection->query) & (FRAME_KEYS | RANGE_KEYS));
    for (size_t i = 1; i < result->threads.count; i++) {
        bool was_alive =
            is_whole && groups_have_thread(&selection->groups, (int64_t)i) && parts[i].life_ns > 0;
        if (result->threads.at[i].tid && (parts[i].has_events || was_alive))
            put_thread(result, &result->threads.at[i], &parts[i], is_whole, out);
    }
    return table_sort(out, "cpu_s", err);
}
