// Puts a comparison into a format.
#pragma once
#include "analysis/diff/comparison.h"
#include "output/report/report.h"

struct diff_report {
    struct report report; // of the new result; it has no view and no table
    struct comparison *comparison;
    bool has_gate;
    double gate; // a part of the base
};

void diff_write_text(const struct diff_report *diff, buffer *out);
void diff_write_csv(const struct diff_report *diff, buffer *out);
void diff_write_json(const struct diff_report *diff, buffer *out);

// The comparison's changes in the order in which they are shown: the tree's from the roots, the widest first.
// Its internal column "place" is each one's index.
void diff_make_table(const struct diff_report *diff, struct table *out);
