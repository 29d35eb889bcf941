#include "analysis/engine/nodes.h"
#include "analysis/measures/heap.h"
#include "analysis/views/views.h"

bool view_memory(struct selection *selection, struct table *out, struct error *err)
{
    if (!selection_needs_memory(selection, err))
        return false;
    unsigned keys = selection->query->group_by;
    SCOPED(drop_vec) heap_site_vec sites = {0};
    heap_find_sites(selection, !keys || keys & FRAME_KEYS, keys, &sites);

    selection_add_group_columns(selection, out);
    table_add_frame_columns(out);
    heap_add_columns(out);
    table_add_internal_column(out, "node", COLUMN_HASH);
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
