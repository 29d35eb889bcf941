// Asks a result for one view, in a format and at a width that the input chooses.
#pragma once
#include "analysis/engine/warnings.h"
#include "fuzz.h"
#include "output/report/report.h"

static inline void report_somehow(struct input *in, const char *path, struct query *query)
{
    struct error err = {0};
    SCOPED(drop_result) struct result *result = NULL;
    SCOPED(selection_fini) struct selection selection = {0};
    SCOPED(drop_vec) buffer out = {0};
    struct report report = {.view = views[take_below(in, view_count)], .selection = &selection};
    report.limit = (int64_t)take_below(in, 4) - 1;
    report.width = take_below(in, 120);
    if (report.view->options & TAKES_FUNCTION && !query->function)
        query->function = "culprit";
    if (report.view->options & TAKES_RANGE && !query->range)
        query->range = "step";
    if (!view_fit_query(report.view, query, &err) || !result_open(path, &result, &err))
        return;
    warnings_complete(result);
    if (!selection_init(&selection, result, query, &err) ||
        !report_write(report, &formats[take_below(in, format_count)], &out, &err))
        require(*err.message, &err); // a failure says why
}
