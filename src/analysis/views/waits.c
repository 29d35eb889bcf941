// `plait report waits`: the waits that the user's filters keep, by the object that was waited for and the
// call site.
//
// A wait is idle if its thread had nothing to do, and costly if it probably slowed the program down. It is
// stuck if the program hung in it, and estimated if it also stands for waits that were not recorded. The
// releaser is the thread that ended it, and `meanwhile` is the function that this thread was mostly in.
#include <inttypes.h>

#include "analysis/measures/wait_sites.h"
#include "analysis/views/views.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "common/base/units.h"

// For a person, the similar objects of one call site make one row.
static bool joins_objects(const struct selection *selection)
{
    return selection->may_join_rows && !selection->query->sort;
}

static bool keeps_objects_apart(const struct selection *selection)
{
    return !joins_objects(selection);
}

// With --group-by pid, the group's columns already have the pid.
static bool needs_pid(const struct selection *selection)
{
    return !(selection->query->group_by & 1U << KEY_PID);
}

static const struct view_column columns[] = {
    GROUP_COLUMNS,
    {.name = "wait_kind", .heading = "kind", .type = COLUMN_TEXT},
    {.name = "object", .heading = "for", .type = COLUMN_TEXT},
    {.name = "objects", .heading = "objects", .type = COLUMN_NUMBER, .applies = joins_objects},
    {.name = "object_id", .type = COLUMN_NUMBER, .applies = keeps_objects_apart},
    {.name = "pid", .type = COLUMN_NUMBER, .applies = needs_pid},
    FRAME_COLUMNS,
    {.name = "wait_s", .heading = "waited", .type = COLUMN_SECONDS},
    {.name = "count", .heading = "count", .type = COLUMN_COUNT},
    {.name = "max_s", .heading = "longest", .type = COLUMN_SECONDS},
    {.name = "costly_s", .heading = "costly", .type = COLUMN_SECONDS},
    {.name = "idle", .type = COLUMN_TEXT},
    {.name = "estimated", .type = COLUMN_TEXT},
    {.name = "unfinished", .type = COLUMN_COUNT},
    {.name = "released_by", .heading = "ended by", .type = COLUMN_TEXT},
    {.name = "released_by_pid", .type = COLUMN_NUMBER},
    {.name = "released_by_tid", .type = COLUMN_NUMBER},
    {.name = "meanwhile", .type = COLUMN_TEXT},
    {.name = "releasing_thread", .type = COLUMN_TEXT, .internal = true},
    {.name = "from_other_process", .type = COLUMN_NUMBER, .internal = true},
    {.name = "stuck", .type = COLUMN_NUMBER, .internal = true},
};

// For a person, rows under 1/500 of the run are left out after the first three. They would bury the idle
// rows, which come last.
enum { PARTS_OF_THE_RUN = 500, ALWAYS_SHOWN = 3 };

static void put_name(struct table *out, const char *name)
{
    if (name && *name)
        table_put_text(out, name);
    else
        table_put_absent(out);
}

static void put_site(struct selection *selection, const struct wait_site *site, struct table *out)
{
    const struct result *result = selection->result;
    const struct result_thread *releaser = &result->threads.at[site->releaser];
    table_add_row(out, 0, 0);
    selection_put_group(selection, out, site->key.group);
    table_put_text(out, wait_kind_names[site->kind]);
    table_put_text(out, site->object);
    table_put_number(out, site->key.object);
    if (needs_pid(selection))
        table_put_number(out, result->processes.at[site->key.process].pid);
    table_put_label(out, &site->key.frame);
    table_put_number(out, site->sums.wait_ns);
    table_put_number(out, site->sums.count);
    table_put_number(out, site->max_ns);
    table_put_number(out, site->sums.costly_ns);
    table_put_json(out, site->is_idle ? "true" : "false");
    table_put_json(out, site->sums.estimated ? "true" : "false");
    table_put_number(out, site->sums.unfinished);
    put_name(out, site->released_by.function);
    const int64_t ids[] = {result->processes.at[releaser->process].pid, releaser->tid};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        if (site->releaser)
            table_put_number(out, ids[i]);
        else
            table_put_absent(out);
    }
    put_name(out, site->meanwhile.function);
    table_put_text(out, releaser->name);
    table_put_number(out, site->releaser && releaser->process != site->key.process);
    table_put_number(out, site->sums.stuck_threads);
}

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    if (selection->query->group_by & FRAME_KEYS)
        return error_wrong_call(
            err,
            "waits has a row for each call site; try `plait report hotspots --metric wait --group-by KEY`");
    SCOPED(drop_vec) wait_site_vec sites = {0}, places = {0};
    if (!wait_sites_find(selection, &sites, err))
        return false;
    bool joins = joins_objects(selection);
    if (joins)
        wait_sites_join(&sites, &places);
    int64_t least_ns = joins ? (selection->totals.to_ns - selection->totals.from_ns) / PARTS_OF_THE_RUN : 0;
    vec_each (site, joins ? &places : &sites) {
        if (site->sums.wait_ns >= least_ns || out->rows.count < ALWAYS_SHOWN)
            put_site(selection, site, out);
        else
            out->left_out++;
    }
    return true;
}

static void dim_if_idle(struct shown_cell *cell)
{
    if (shown_cell_is_true(cell, "idle"))
        cell->style = STYLE_FAINT;
}

static void mark_if_estimated(struct shown_cell *cell)
{
    if (shown_cell_is_true(cell, "estimated"))
        shown_cell_set(cell, "~%s", buffer_text(&cell->text));
}

static void describe_objects(struct shown_cell *cell)
{
    enum { LONGEST_PATH = 32 };
    int64_t count = table_has_column(cell->table, "objects") ? shown_cell_number(cell, "objects") : 1;
    const char *object = shown_cell_text(cell, "object");
    bool is_file = *object == '/';
    const char *name = is_file ? layout_short_path(cell->selection->result, object) : object;
    if (is_file && count > 1)
        shown_cell_set(cell, "%s files, as %s", units_format_count(count).text, text_file_name(name));
    else if (count > 1)
        shown_cell_set(cell, "%s × %s", units_format_count(count).text, name);
    else if (is_file && strlen(name) > LONGEST_PATH)
        shown_cell_set(cell, "…/%s", text_file_name(name));
    else
        shown_cell_set(cell, "%s", name);
}

// Follows the function that ended the wait with its thread or its process.
static void add_releasing_thread(struct shown_cell *cell)
{
    bool has_function = cell->text.count > 0;
    const char *thread = shown_cell_text(cell, "releasing_thread");
    if (shown_cell_number(cell, "from_other_process"))
        buffer_printf(&cell->text, "%spid %" PRId64, has_function ? " in " : "",
                      shown_cell_number(cell, "released_by_pid"));
    else
        buffer_printf(&cell->text, "%s%s", has_function && *thread ? " on " : "", thread);
}

static void describe_state(struct shown_cell *cell)
{
    bool is_idle = shown_cell_is_true(cell, "idle");
    if (shown_cell_number(cell, "stuck") || (!is_idle && shown_cell_number(cell, "unfinished"))) {
        shown_cell_set(cell, "still waiting");
        cell->style = STYLE_WARNING;
    } else {
        shown_cell_set(cell, "%s", is_idle ? "idle" : "");
    }
}

// Rows are ordered by their costly time, which needs showing only if it puts a longer wait after a shorter.
static bool costs_explain_order(const struct shown_rows *rows)
{
    const struct table *table = rows->table;
    for (size_t row = 1; row < rows->count; row++)
        if (table_number(table, row, "costly_s") &&
            table_number(table, row, "wait_s") > table_number(table, row - 1, "wait_s"))
            return true;
    return false;
}

static void choose_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    const struct shown_column shown[] = {
        {.name = "wait_s", .style = STYLE_STRONG, .adjust = dim_if_idle},
        {.name = "costly_s", .is_hidden = !costs_explain_order(rows)},
        {.name = "count", .adjust = mark_if_estimated},
        {.name = "max_s", .fit = FIT_RIGHT_OPTIONAL},
        {.name = "object", .style = STYLE_MARKER, .adjust = describe_objects},
        {.as = AS_FUNCTION, .heading = "in"},
        {.as = AS_PLACE},
        {.name = "released_by", .adjust = add_releasing_thread},
        {.name = "group"},
        {.name = "idle", .heading = "", .style = STYLE_FAINT, .fit = FIT_LEFT, .adjust = describe_state},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static const struct layout layout = {
    .choose_columns = choose_columns,
    .usual_rows = 20,
    .noun = "row",
};

const struct view waits_view = {
    .name = "waits",
    .summary = "what threads waited for and where, and who ended the wait",
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
    .layout = &layout,
    .if_empty = "no thread waited",
};
