// Writes a comparison of two results, the base and the new one, as text, CSV or JSON. A change is one thing
// that is compared, with a pair of values. Its aspect says what kind of thing: a function, a range (a span of
// time that the program marks through NVTX or ITT), a wait, memory, or a node of the call tree.
#pragma once
#include "analysis/diff/comparison.h"
#include "output/report/report.h"

struct diff_report {
    struct report report; // of the new result; it has no view and no table
    struct comparison *comparison;
    bool has_growth_limit; // --fail-above was given
    double growth_limit;   // as a fraction of the base's total
};

void diff_write_text(const struct diff_report *diff, buffer *out);
void diff_write_csv(const struct diff_report *diff, buffer *out);
void diff_write_json(const struct diff_report *diff, buffer *out);

// Makes a row for each change, in the order in which they are shown: the largest first, with a tree's nodes
// below their parents. The hidden column "place" has the change's index in the comparison.
void diff_make_table(const struct diff_report *diff, struct table *out);
