// Tallies the buckets of a query for all metrics by source line, for the frames that custom filters choose.
#pragma once
#include "analysis/engine/tally.h"

// All zeros at first.
struct line_costs {
    file_id file;       // 0 if no frame has a line
    file_id other_file; // if the frames are of more than one; the rest is then incomplete
    int32_t first_line, last_line;
    struct tally tally;
};

// A frame that passes the filters counts wherever it is in its stack.
void line_costs_find(struct selection *selection, const custom_filter_vec *filters, struct line_costs *out);
struct tally_costs line_costs_at(const struct line_costs *lines, int32_t line);
void line_costs_fini(struct line_costs *lines);
