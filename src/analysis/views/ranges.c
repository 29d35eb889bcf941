// `plait report ranges`: the statistics of each range, over all its runs that the user's filters keep. A
// range is a span of time that the program marks through NVTX or ITT, and a domain is a namespace of ranges.
#include "analysis/measures/heap.h"
#include "analysis/measures/range_stats.h"
#include "analysis/views/range_layout.h"
#include "analysis/views/views.h"

// Every row has a range and a domain, so grouping by them adds no column.
enum { OWN_KEYS = 1U << KEY_RANGE | 1U << KEY_DOMAIN };

static const struct view_column columns[] = {
    {.group_keys = ~(unsigned)OWN_KEYS},
    {.name = "domain", .heading = "domain", .type = COLUMN_TEXT},
    {.name = "name", .heading = "range", .type = COLUMN_TEXT},
    {.name = "count", .heading = "count", .type = COLUMN_COUNT},
    {.name = "total_s", .heading = "total", .type = COLUMN_SECONDS},
    {.name = "self_s", .heading = "self", .type = COLUMN_SECONDS},
    {.name = "mean_s", .type = COLUMN_SECONDS},
    {.name = "median_s", .heading = "median", .type = COLUMN_SECONDS},
    {.name = "p99_s", .heading = "p99", .type = COLUMN_SECONDS},
    {.name = "min_s", .type = COLUMN_SECONDS},
    {.name = "max_s", .heading = "max", .type = COLUMN_SECONDS},
    {.name = "stddev_s", .type = COLUMN_SECONDS},
    {.name = "cpu_s", .heading = "CPU", .type = COLUMN_SECONDS},
    {.name = "wait_s", .heading = "waits", .type = COLUMN_SECONDS},
    {.add_shared = heap_add_columns},
    {.name = "unfinished", .type = COLUMN_COUNT},
};

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    if (selection->query->group_by & FRAME_KEYS)
        return error_wrong_call(
            err, "a range has no frames to group by; try `plait report hotspots --group-by range,function`");
    if (selection->query->group_by & 1U << KEY_TASK)
        return error_wrong_call(err, "ranges cannot be grouped by task; try `plait report hotspots --metric "
                                     "wall --group-by range,task`");
    SCOPED(drop_vec) range_stat_vec stats = {0};
    if (!range_stats(selection, &stats, err))
        return false;

    vec_each (stat, &stats) {
        const int64_t values[] = {stat->total_ns,  stat->self_ns,   stat->sum_ns / stat->count,
                                  stat->median_ns, stat->p99_ns,    stat->min_ns,
                                  stat->max_ns,    stat->stddev_ns, stat->cpu_ns};
        table_add_row(out, 0, 0);
        groups_put(&selection->groups, OWN_KEYS, out, stat->group);
        table_put_text(out, selection->result->ranges.at[stat->range].domain);
        table_put_text(out, selection->result->ranges.at[stat->range].name);
        table_put_number(out, stat->count);
        for (size_t i = 0; i < COUNT_OF(values); i++)
            table_put_number(out, values[i]);
        if (selection->result->has_waits)
            table_put_number(out, stat->wait_ns);
        else
            table_put_absent(out);
        heap_put_sums(out, selection->result, selection->result->memory_interval ? &stat->heap : NULL);
        table_put_number(out, stat->unfinished);
    }
    return true;
}

static void choose_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    // Ranges on several threads can add up to more than the run. Shares are then of the largest total.
    int64_t run_ns = rows->selection->totals.to_ns - rows->selection->totals.from_ns;
    int64_t whole_ns = run_ns;
    for (size_t row = 0; row < rows->table->rows.count; row++)
        whole_ns = MAX(whole_ns, table_number(rows->table, row, "total_s"));
    const char *share_heading = whole_ns == run_ns ? "of run" : "of most";
    const struct shown_column shown[] = {
        {.name = "total_s", .style = STYLE_STRONG},
        {.name = "total_s",
         .as = AS_SHARE,
         .whole = whole_ns,
         .heading = share_heading,
         .style = STYLE_MARKER},
        {.name = "count"},
        {.name = "median_s"},
        {.name = "p99_s", .fit = FIT_RIGHT_OPTIONAL},
        {.name = "max_s"},
        {.name = "self_s", .fit = FIT_RIGHT_OPTIONAL},
        {.name = "cpu_s"},
        {.name = "wait_s"},
        {.name = "allocated_bytes"},
        {.name = "peak_bytes", .fit = FIT_RIGHT_OPTIONAL},
        {.name = "live_bytes", .fit = FIT_RIGHT_OPTIONAL},
        {.name = "name", .style = STYLE_MARKER, .adjust = range_layout_adjust_name},
        range_layout_domain(rows),
        {.name = "group"},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static const struct layout layout = {
    .choose_columns = choose_columns,
    .usual_rows = 20,
    .noun = "range",
};

const struct view ranges_view = {
    .name = "ranges",
    .summary = "how often each range ran, for how long, and with how much CPU",
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
    .layout = &layout,
    .reads_ranges = true,
};
