// The heap, by the function that allocated.
#include "analysis/engine/nodes.h"
#include "analysis/measures/heap.h"
#include "analysis/views/views.h"

static const struct view_column columns[] = {
    GROUP_COLUMNS,
    FRAME_COLUMNS,
    {.add_shared = heap_add_columns},
    {.name = "node", .type = COLUMN_HASH, .internal = true},
};

static bool fit_query(struct query *query, struct error *err)
{
    // CPU time is the default metric, so here it means that none was given.
    if (query->metric == METRIC_CPU)
        query->metric = METRIC_PEAK;
    if (!metric_is_bytes(query->metric))
        return error_wrong_call(err, "memory can be ordered by --metric allocated, peak, touched or live");
    return true;
}

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    if (!selection_needs_memory(selection, err))
        return false;
    unsigned keys = selection->query->group_by;
    SCOPED(drop_vec) heap_site_vec sites = {0};
    heap_find_sites(selection, !keys || keys & FRAME_KEYS, keys, &sites);

    vec_each (site, &sites) {
        if (!site->sums.count && !site->sums.freed && !site->sums.peak.bytes && !site->sums.live.bytes &&
            !site->sums.touched.bytes)
            continue;
        table_add_row(out, 0, 0);
        selection_put_group(selection, out, site->group);
        table_put_label(out, &site->frame);
        heap_put_sums(out, selection->result, &site->sums);
        table_put_number(out, (int64_t)node_below(node_of_group(site->group), &site->frame));
    }
    table_rank(out, "allocated_bytes");
    enum metric metric = selection->query->metric;
    if (metric != METRIC_ALLOCATED)
        table_rank(out, metric == METRIC_LIVE      ? "live_bytes"
                        : metric == METRIC_TOUCHED ? "touched_bytes"
                                                   : "peak_bytes");
    return true;
}

const struct view memory_view = {
    .name = "memory",
    .summary = "who allocated how much, held it at the peak, and still held it at the end",
    .fit_query = fit_query,
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
};
