#include "analysis/measures/heap.h"
#include "analysis/measures/range_stats.h"
#include "analysis/views/views.h"

enum { OWN_KEYS = 1U << KEY_RANGE | 1U << KEY_DOMAIN };

bool view_ranges(struct selection *selection, struct table *out, struct error *err)
{
    static const char *const times[] = {"total_s", "self_s", "mean_s",   "median_s", "p99_s",
                                        "min_s",   "max_s",  "stddev_s", "cpu_s"};
    if (selection->query->group_by & FRAME_KEYS)
        return error_wrong_call(
            err, "a range has no frames to group by; try `plait report hotspots --group-by range,function`");
    SCOPED(drop_vec) range_stat_vec stats = {0};
    if (!range_stats(selection, &stats, err))
        return false;

    groups_add_columns(&selection->groups, OWN_KEYS, out);
    table_add_column(out, "domain", COLUMN_TEXT);
    table_add_column(out, "name", COLUMN_TEXT);
    table_add_column(out, "count", COLUMN_COUNT);
    for (size_t i = 0; i < COUNT_OF(times); i++)
        table_add_column(out, times[i], COLUMN_SECONDS);
    table_add_column(out, "wait_s", COLUMN_SECONDS);
    heap_add_columns(out);
    table_add_column(out, "unfinished", COLUMN_COUNT);
    vec_each (stat, &stats) {
        const int64_t values[COUNT_OF(times)] = {stat->total_ns,  stat->self_ns,   stat->sum_ns / stat->count,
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
