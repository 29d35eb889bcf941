#include "analysis/measures/wait_sites.h"
#include "analysis/views/views.h"
#include "common/base/numbers.h"

enum { PARTS_OF_THE_RUN = 500, ALWAYS_SHOWN = 3 }; // for a reader, shorter rows would bury the idle ones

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
    if (!(selection->query->group_by & 1U << KEY_PID))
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

static void add_columns(const struct selection *selection, bool joins, struct table *out)
{
    static const struct column last[] = {
        {"wait_s", COLUMN_SECONDS, false},
        {"count", COLUMN_COUNT, false},
        {"max_s", COLUMN_SECONDS, false},
        {"costly_s", COLUMN_SECONDS, false},
        {"idle", COLUMN_TEXT, false},
        {"estimated", COLUMN_TEXT, false},
        {"unfinished", COLUMN_COUNT, false},
        {"released_by", COLUMN_TEXT, false},
        {"released_by_pid", COLUMN_NUMBER, false},
        {"released_by_tid", COLUMN_NUMBER, false},
        {"meanwhile", COLUMN_TEXT, false},
        {"releasing_thread", COLUMN_TEXT, true},
        {"from_other_process", COLUMN_NUMBER, true},
        {"stuck", COLUMN_NUMBER, true},
    };
    selection_add_group_columns(selection, out);
    table_add_column(out, "wait_kind", COLUMN_TEXT);
    table_add_column(out, "object", COLUMN_TEXT);
    table_add_column(out, joins ? "objects" : "object_id", COLUMN_NUMBER);
    if (!(selection->query->group_by & 1U << KEY_PID))
        table_add_column(out, "pid", COLUMN_NUMBER);
    table_add_frame_columns(out);
    for (size_t i = 0; i < COUNT_OF(last); i++)
        vec_push(&out->columns, last[i]);
}

bool view_waits(struct selection *selection, struct table *out, struct error *err)
{
    if (selection->query->group_by & FRAME_KEYS)
        return error_wrong_call(
            err,
            "waits has a row for each call site; try `plait report hotspots --metric wait --group-by KEY`");
    SCOPED(drop_vec) wait_site_vec sites = {0}, places = {0};
    if (!wait_sites_find(selection, &sites, err))
        return false;
    bool joins = selection->may_join_rows && !selection->query->sort;
    if (joins)
        wait_sites_join(&sites, &places);
    add_columns(selection, joins, out);
    int64_t least_ns = joins ? (selection->totals.to_ns - selection->totals.from_ns) / PARTS_OF_THE_RUN : 0;
    vec_each (site, joins ? &places : &sites) {
        if (site->sums.wait_ns >= least_ns || out->rows.count < ALWAYS_SHOWN)
            put_site(selection, site, out);
        else
            out->left_out++;
    }
    return true;
}
