#include "analysis/views/view.h"

static bool refuse_function(const struct view *view, const struct query *query, struct error *err)
{
    const char *option = query->function ? "function" : "file";
    const char *value = query->function ? query->function : query->file;
    return error_wrong_call(err, "%s takes no --%s; did you mean --filter %s=%s?", view->name, option, option,
                            value);
}

bool view_fit_query(const struct view *view, struct query *query, struct error *err)
{
    unsigned refused = ~view->options;
    if (refused & TAKES_FUNCTION && (query->function || query->file))
        return refuse_function(view, query, err);
    if (refused & TAKES_BIN && query->bin_ns)
        return error_wrong_call(err, "--bin is for the timeline view only");
    if (refused & TAKES_BIN && !metric_has_stacks(query->metric))
        return error_wrong_call(err, "--metric %s is for the timeline view only",
                                metric_names[query->metric]);
    if (view->fit_query && !view->fit_query(query, err))
        return false;
    if (refused & TAKES_RANGE && query->range)
        return error_wrong_call(err, "%s takes no --range; did you mean --filter range=%s?", view->name,
                                query->range);
    if (refused & TAKES_SLOWEST && (query->slowest || query->slower_than_ns))
        return error_wrong_call(err, "%s is for the outliers view only",
                                query->slowest ? "--slowest" : "--slower-than");
    return true;
}

static struct column column_for(const struct view_column *declared, const struct selection *selection)
{
    struct column column = {declared->name, declared->type, declared->internal, declared->heading};
    if (declared->type == COLUMN_METRIC)
        column.type = selection_value_type(selection);
    if (declared->is_idle_time)
        column.internal = !(selection_kinds_of_metric(selection) & WAIT_EVENTS);
    return column;
}

bool view_build(const struct view *view, struct selection *selection, struct table *out, struct error *err)
{
    for (size_t i = 0; i < view->column_count; i++) {
        const struct view_column *declared = &view->columns[i];
        if (declared->applies && !declared->applies(selection))
            continue;
        if (declared->group_keys)
            groups_add_columns(&selection->groups, ~declared->group_keys, out);
        else if (declared->add_shared)
            declared->add_shared(out);
        else
            vec_push(&out->columns, column_for(declared, selection));
    }
    if (selection->query->group_by & 1U << KEY_PACKAGE && table_has_column(out, "package"))
        table_publish_column(out, "package");
    return view->add_rows(selection, out, err);
}

void view_add_declared_columns(const struct view *view, struct table *out)
{
    for (size_t i = 0; i < view->column_count; i++) {
        const struct view_column *declared = &view->columns[i];
        if (declared->applies || declared->group_keys)
            continue;
        if (declared->add_shared)
            declared->add_shared(out);
        else
            vec_push(&out->columns, {declared->name, declared->type, declared->internal, declared->heading});
    }
}
