// `plait report threads`: how each thread that the user's filters keep spent its life.
#include "analysis/measures/thread_parts.h"
#include "analysis/views/views.h"
#include "common/base/alloc.h"
#include "common/base/numbers.h"

static const struct view_column columns[] = {
    {.name = "pid", .heading = "pid", .type = COLUMN_NUMBER},
    {.name = "tid", .heading = "tid", .type = COLUMN_NUMBER},
    {.name = "thread", .heading = "thread", .type = COLUMN_TEXT},
    {.name = "life_s", .heading = "life", .type = COLUMN_SECONDS},
    {.name = "cpu_s", .heading = "CPU", .type = COLUMN_SECONDS},
    {.name = "gil_wait_s", .heading = "GIL", .type = COLUMN_SECONDS},
    {.name = "lock_wait_s", .heading = "locks", .type = COLUMN_SECONDS},
    {.name = "io_wait_s", .heading = "I/O", .type = COLUMN_SECONDS},
    {.name = "sleep_s", .heading = "sleep", .type = COLUMN_SECONDS},
    {.name = "runnable_s", .heading = "runnable", .type = COLUMN_SECONDS},
    {.name = "other_s", .heading = "other", .type = COLUMN_SECONDS},
    {.name = "gil_held_s", .heading = "held GIL", .type = COLUMN_SECONDS},
};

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

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    const struct result *result = selection->result;
    if (selection->query->group_by)
        return error_wrong_call(
            err,
            "threads has a row for each thread; try `plait report hotspots --metric wall --group-by KEY`");
    SCOPED(drop_memory) struct thread_parts *parts = alloc_zeroed(result->threads.count, sizeof *parts);
    if (!selection_needs_waits(selection, err) || !thread_parts_sum(selection, parts, err))
        return false;
    // Under a filter on frames or on NVTX ranges, the parts no longer add up to a thread's life.
    bool is_whole = !(query_filtered_keys(selection->query) & (FRAME_KEYS | RANGE_KEYS));
    for (size_t i = 1; i < result->threads.count; i++) {
        bool was_alive =
            is_whole && groups_have_thread(&selection->groups, (int64_t)i) && parts[i].life_ns > 0;
        if (result->threads.at[i].tid && (parts[i].has_events || was_alive))
            put_thread(result, &result->threads.at[i], &parts[i], is_whole, out);
    }
    return table_sort(out, "cpu_s", err);
}

static void stress_large_parts(struct shown_cell *cell)
{
    int64_t life_ns = shown_cell_number(cell, "life_s");
    if (cell->number > life_ns / 3)
        cell->style = STYLE_STRONG;
    else if (cell->number < life_ns / 100)
        cell->style = STYLE_FAINT;
}

static void choose_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    (void)rows;
    const struct shown_column shown[] = {
        {.name = "life_s"},
        {.name = "cpu_s", .adjust = stress_large_parts},
        {.name = "gil_wait_s", .adjust = stress_large_parts},
        {.name = "lock_wait_s", .adjust = stress_large_parts},
        {.name = "io_wait_s", .adjust = stress_large_parts},
        {.name = "sleep_s", .adjust = stress_large_parts},
        {.name = "runnable_s", .adjust = stress_large_parts},
        {.name = "other_s", .adjust = stress_large_parts},
        {.name = "gil_held_s", .fit = FIT_RIGHT_OPTIONAL, .adjust = stress_large_parts},
        {.name = "thread"},
        {.name = "tid", .style = STYLE_FAINT, .fit = FIT_RIGHT_OPTIONAL},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static const struct layout layout = {
    .choose_columns = choose_columns,
    .usual_rows = 20,
    .noun = "thread",
};

const struct view threads_view = {
    .name = "threads",
    .summary = "each thread's life: on the CPU, waiting and for what, or ready to run",
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
    .layout = &layout,
};
