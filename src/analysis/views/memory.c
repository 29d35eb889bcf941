// `plait report memory`: the heap, by the function that allocated.
//
// A function's "peak" is what it held when the whole heap peaked, and "live" what it still held at the end.
// "Touched" is like the peak, but without pages that were never used. A size that was estimated from sampled
// allocations has an error. `node` is a hash by which the web viewer names a row's frame.
#include "analysis/engine/nodes.h"
#include "analysis/findings/findings.h"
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

static void introduce(const struct selection *selection, text_vec *paragraphs)
{
    const struct totals *totals = &selection->totals;
    vec_push(paragraphs,
             findings_say(selection, "%s at the peak, after %s · %s live %s · %s allocated",
                          findings_estimate(selection, totals->heap.peak),
                          findings_time(selection, totals->peak_ns),
                          findings_estimate(selection, totals->heap.live), findings_describe_end(selection),
                          findings_estimate(selection, totals->heap.allocated)));
    if (heap_peak_misleads(selection))
        vec_push(paragraphs, findings_say(selection,
                                          "Much of that was never touched, and took no memory. What was "
                                          "touched peaked at %s, after %s.",
                                          findings_estimate(selection, totals->heap.touched),
                                          findings_time(selection, totals->touched_ns)));
    vec_push(paragraphs, findings_describe_sampling(selection));
}

enum size { PEAK, LIVE, ALLOCATED, TOUCHED, SIZE_COUNT };

static const struct {
    const char *column, *error_column;
    enum metric metric;
} sizes[SIZE_COUNT] = {
    [PEAK] = {"peak_bytes", "peak_error_bytes", METRIC_PEAK},
    [LIVE] = {"live_bytes", "live_error_bytes", METRIC_LIVE},
    [ALLOCATED] = {"allocated_bytes", "allocated_error_bytes", METRIC_ALLOCATED},
    [TOUCHED] = {"touched_bytes", "touched_error_bytes", METRIC_TOUCHED},
};

// The size by which the rows are ordered.
static enum size leading_size(const struct query *query)
{
    for (enum size size = 0; size < SIZE_COUNT; size++)
        if (query->sort ? strcmp(query->sort, sizes[size].column) == 0 : query->metric == sizes[size].metric)
            return size;
    return PEAK;
}

static struct shown_column error_of(enum size size, enum fit fit)
{
    return (struct shown_column){.name = sizes[size].error_column,
                                 .as = AS_ERROR,
                                 .of = sizes[size].column,
                                 .style = STYLE_FAINT,
                                 .fit = fit};
}

static void mark_if_sampled(struct shown_cell *cell)
{
    if (shown_cell_number(cell, "allocated_error_bytes"))
        shown_cell_set(cell, "~%s", buffer_text(&cell->text));
}

static void choose_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    const struct selection *selection = rows->selection;
    // Three sizes are shown: the leading one, and then the first two others of peak, live and allocated.
    enum size first = leading_size(selection->query);
    enum size second = first == PEAK ? LIVE : PEAK;
    enum size third = first == PEAK || first == LIVE ? ALLOCATED : LIVE;
    int64_t whole = heap_sums_of(&selection->totals.heap, sizes[first].metric).bytes;
    // In a span from the start, freed bytes are just allocated minus live.
    bool freed_is_redundant = selection->from_ns == 0;
    const struct shown_column shown[] = {
        {.name = sizes[first].column, .style = STYLE_STRONG},
        error_of(first, FIT_LEFT),
        {.name = sizes[first].column, .as = AS_SHARE, .whole = whole},
        {.name = sizes[second].column},
        error_of(second, FIT_LEFT_OPTIONAL),
        {.name = sizes[third].column},
        error_of(third, FIT_LEFT_OPTIONAL),
        {.name = "touched_bytes", .is_hidden = first == TOUCHED || !heap_peak_misleads(selection)},
        {.name = "freed_bytes", .is_hidden = freed_is_redundant},
        {.name = "allocations", .fit = FIT_RIGHT_OPTIONAL, .adjust = mark_if_sampled},
        {.name = "group"},
        {.as = AS_FUNCTION},
        {.as = AS_PLACE},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static const struct layout layout = {
    .choose_columns = choose_columns,
    .usual_rows = 20,
    .noun = "row",
    .introduce = introduce,
};

const struct view memory_view = {
    .name = "memory",
    .summary = "who allocated how much, held it at the peak, and still held it at the end",
    .fit_query = fit_query,
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
    .layout = &layout,
};
