// A view is one report of `plait report`. It turns a selection (the events that the user's filters keep) into
// a table, and knows nothing of formats.
//
// Each view is one `struct view` in its own file, and one row in views.h. Text, CSV, JSON and the web viewer
// can all show it from its columns alone.
#pragma once
#include "analysis/views/layout.h"
#include "common/base/numbers.h"

// Declares one column, or a set of columns that several views share.
struct view_column {
    const char *name;
    const char *heading; // for people; default_layout and the viewer leave out a column without one
    enum column_type type;
    bool internal;     // not in CSV and JSON
    bool is_idle_time; // waits of idle threads; internal unless the metric includes waits
    bool (*applies)(const struct selection *selection); // NULL if the column is always there

    // A set has one of these in place of a name.
    unsigned group_keys;                     // a column for each of these keys that is in --group-by
    void (*add_shared)(struct table *table); // the columns that this function adds
};

// The columns of --group-by. Fill these with selection_put_group.
#define GROUP_COLUMNS \
    { \
        .group_keys = THREAD_KEYS | RANGE_KEYS \
    }
// Fill these with table_put_label.
#define FRAME_COLUMNS \
    { \
        .add_shared = table_add_frame_columns \
    }

// The options that only some views take.
enum view_option {
    TAKES_FUNCTION = 1 << 0, // --function and --file
    TAKES_RANGE = 1 << 1,    // --range
    TAKES_SLOWEST = 1 << 2,  // --slowest and --slower-than
    TAKES_BIN = 1 << 3,      // --bin, and the metrics that have no stacks
};

struct view {
    const char *name, *summary;
    unsigned options; // a set of view_option
    // Refuses a query that makes no sense for this view, or fills in a default. May be NULL.
    bool (*fit_query)(struct query *query, struct error *err);

    const struct view_column *columns;
    size_t column_count;
    // Adds the rows, in the view's default order, to a table that has the columns.
    bool (*add_rows)(struct selection *selection, struct table *out, struct error *err);

    // The rest may be left out.
    const struct layout *layout;          // of the table as text; NULL for default_layout
    const struct layout *appendix_layout; // of the table's appendix, which text otherwise leaves out
    const char *if_empty;                 // why there are no rows, as in "no thread waited"
    const char *tab;   // the title of a tab in the viewer, for a view that has no pane of its own there
    bool reads_ranges; // it goes through every NVTX range, which can take seconds
};

static inline const struct layout *view_layout(const struct view *view)
{
    return view->layout ? view->layout : &default_layout;
}

// Fails if the query has an option that the view does not take. Fills in the view's own defaults.
MUST_USE bool view_fit_query(const struct view *view, struct query *query, struct error *err);
// `out` is an empty table.
MUST_USE bool view_build(const struct view *view, struct selection *selection, struct table *out,
                         struct error *err);
// Adds the columns that the view has whatever the query. Their type may be COLUMN_METRIC.
void view_add_declared_columns(const struct view *view, struct table *out);
