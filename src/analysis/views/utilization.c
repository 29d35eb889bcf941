// `plait report utilization`: the time for which each number of CPUs did effective work, which is all but
// spinning and the overhead of thread pools. Only the events that the user's filters keep count.
#include <math.h>

#include "analysis/findings/findings.h"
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

static void introduce(const struct selection *selection, text_vec *paragraphs)
{
    vec_push(paragraphs, findings_describe_use(selection));
}

static bool never_occurred(const struct table *table, size_t row)
{
    return table_number(table, row, "elapsed_s") == 0;
}

static void choose_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    const struct totals *totals = &rows->selection->totals;
    int64_t recorded_ns = totals->to_ns - totals->from_ns - totals->paused_ns;
    const struct shown_column shown[] = {
        {.name = "busy_cpus", .style = STYLE_STRONG},
        {.name = "elapsed_s"},
        {.name = "elapsed_s", .as = AS_SHARE, .whole = recorded_ns, .style = STYLE_NATIVE},
        {.name = "oversubscribed_s", .style = STYLE_WARNING},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static const struct layout layout = {
    .choose_columns = choose_columns,
    .usual_rows = SIZE_MAX,
    .introduce = introduce,
    .skips_row = never_occurred,
};

const struct view utilization_view = {
    .name = "utilization",
    .summary = "for how long each number of CPUs did effective work",
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
    .layout = &layout,
};
