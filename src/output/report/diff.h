// Writes a comparison of two results as text, CSV or JSON.
#pragma once
#include "analysis/diff/comparison.h"
#include "output/report/report.h"

struct diff_report {
    struct report report; // of the new result; it has no view and no table
    struct comparison *comparison;
    bool has_growth_limit; // --fail-above was given
    double growth_limit;   // as a part of the base
};

void diff_write_text(const struct diff_report *diff, buffer *out);
void diff_write_csv(const struct diff_report *diff, buffer *out);
void diff_write_json(const struct diff_report *diff, buffer *out);

// Makes a row for each change, in the order in which they are shown: those of the tree from the roots, and
// the largest first. The internal column "place" has each one's index in the comparison.
void diff_make_table(const struct diff_report *diff, struct table *out);
