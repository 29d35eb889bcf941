// `plait report vectors`: which kinds of instruction the samples of each native function fell on. A site is
// one function, or what --group-by puts in its place. Its parts are in the order of the four columns after
// `self`.
#include "analysis/measures/vectors.h"
#include "analysis/findings/findings.h"
#include "analysis/views/views.h"

static const struct view_column columns[] = {
    GROUP_COLUMNS,
    FRAME_COLUMNS,
    {.name = "self", .heading = "self", .type = COLUMN_SECONDS},
    {.name = "vector", .heading = "on vectors", .type = COLUMN_SECONDS},
    {.name = "scalar", .heading = "scalar", .type = COLUMN_SECONDS},
    {.name = "vector_loop", .heading = "vector loops", .type = COLUMN_SECONDS},
    {.name = "scalar_loop", .heading = "scalar loops", .type = COLUMN_SECONDS},
    {.name = "vector_share", .type = COLUMN_TEXT},
};

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    if (selection->query->metric != METRIC_CPU)
        return error_wrong_call(err, "vectors is about CPU samples, and takes no --metric");
    SCOPED(drop_vec) vector_site_vec sites = {0};
    vectors_find_sites(selection, selection->query->group_by, &sites);
    vec_each (site, &sites) {
        table_add_row(out, 0, 0);
        selection_put_group(selection, out, site->group);
        table_put_label(out, &site->frame);
        table_put_number(out, site->self_ns);
        for (int bit = 0; bit < ARITHMETIC_BITS; bit++)
            table_put_number(out, site->parts_ns[bit]);
        table_put_json(
            out, findings_say(selection, "%.4f",
                              (double)vector_site_part(site, ON_VECTOR) / (double)MAX(site->self_ns, 1)));
    }
    table_rank(out, "self");
    return true;
}

static void choose_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    const struct shown_column shown[] = {
        {.name = "self", .style = STYLE_STRONG},
        {.name = "vector", .as = AS_PERCENT, .of = "self"},
        {.name = "vector_loop", .as = AS_PERCENT, .of = "self"},
        {.name = "scalar_loop", .as = AS_PERCENT, .of = "self"},
        {.name = "group", .heading = ""},
        {.as = AS_FUNCTION, .heading = layout_frame_heading(rows->selection->query)},
        {.as = AS_PLACE},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static const struct layout layout = {
    .choose_columns = choose_columns,
    .usual_rows = 20,
    .noun = "row",
};

const struct view vectors_view = {
    .name = "vectors",
    .summary = "native functions by how much of their time is in vector instructions",
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
    .layout = &layout,
};
