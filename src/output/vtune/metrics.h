// VTune's titles and columns for its metrics, such as CPU Time. A `struct cost` has a value for each metric,
// and `metrics` is a bit set of enum cost_metric. A sheet is a table in VTune's style.
#pragma once
#include "analysis/engine/cost.h"
#include "output/vtune/sheet.h"

extern const struct cost_column {
    const char *title;
    enum sheet_type type;
} cost_columns[COST_METRIC_COUNT];

// The set of metrics that a result was recorded for, and that its reports therefore show.
unsigned metrics_of_result(const struct result *result);
// The one of them by which reports are ordered.
enum cost_metric metrics_main(unsigned metrics);

// One column for each metric of the set, with `suffix` after its title; with `as_shares` times are
// percentages.
void metrics_add_columns(struct sheet *sheet, unsigned metrics, const char *suffix, bool as_shares);
// Puts the cells of those columns. `whole` is NULL unless times are percentages.
void metrics_put(struct sheet *sheet, unsigned metrics, const struct cost *cost, const struct cost *whole);
