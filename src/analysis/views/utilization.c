// The time for which each number of CPUs did effective work.
#include <math.h>

#include "analysis/measures/utilization.h"
#include "analysis/views/views.h"
#include "common/base/alloc.h"

static const struct view_column columns[] = {
    {.name = "busy_cpus", .heading = "busy CPUs", .type = COLUMN_NUMBER},
    {.name = "elapsed_s", .heading = "time", .type = COLUMN_SECONDS},
    {.name = "oversubscribed_s", .heading = "oversubscribed", .type = COLUMN_SECONDS},
};

struct level {
    int64_t elapsed_ns, oversubscribed_ns;
};

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    if (selection->query->group_by)
        return error_wrong_call(err, "utilization has no groups; try `plait report timeline --group-by KEY`");
    SCOPED(utilization_fini) struct utilization use = {0};
    if (!utilization_of_selected(selection, &use, err))
        return false;
    SCOPED(drop_memory) struct level *levels = alloc_zeroed((size_t)use.cpus + 1, sizeof *levels);
    for (const struct utilization_bin *bin = use.at; bin < use.at + use.bins.count; bin++) {
        struct level *level =
            &levels[lround(fmin(utilization_in_cpus(bin, bin->effective_ns), (double)use.cpus))];
        level->elapsed_ns += bin->recorded_ns;
        level->oversubscribed_ns += utilization_is_oversubscribed(&use, bin) ? bin->recorded_ns : 0;
    }
    for (int64_t count = 0; count <= use.cpus; count++) {
        table_add_row(out, 0, 0);
        table_put_number(out, count);
        table_put_number(out, levels[count].elapsed_ns);
        if (selection->result->has_waits)
            table_put_number(out, levels[count].oversubscribed_ns);
        else
            table_put_absent(out);
    }
    return true;
}

const struct view utilization_view = {
    .name = "utilization",
    .summary = "for how long each number of CPUs did effective work",
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
};
