// Parses the options that make up a query, which says what a report should show. The command line and the web
// viewer both come through here.
#pragma once
#include "analysis/engine/query.h"

struct query_option {
    const char *name; // as on the command line, without the dashes
    // Whether it decides which events are selected and how they are summed. The others matter only to the
    // view, which makes a table of those sums.
    bool shapes_selection;
    // The query borrows `value`. An option that takes no value ignores it.
    bool (*set)(struct query *query, const char *value, struct error *err);
};

extern const struct query_option query_options[];
extern const size_t query_option_count;

// NULL if there is none.
const struct query_option *query_option_find(const char *name);
// Puts the options that matter only to the view back to their defaults.
void query_clear_view_options(struct query *query);
