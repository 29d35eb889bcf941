// Sums costs by source line, for VTune-style reports. A cost is a value in every metric at once. The input is
// the selection's buckets, which are the sums by stack of the events that the user's filters keep.
#pragma once
#include "analysis/engine/tally.h"

// All zeros at first.
struct line_costs {
    file_id file;       // 0 if no frame has a line
    file_id other_file; // set if the frames are of several files; the other fields are then incomplete
    int32_t first_line, last_line;
    struct tally tally;
};

// A frame that passes `filters` counts wherever it is in its stack.
void line_costs_find(struct selection *selection, const custom_filter_vec *filters, struct line_costs *out);
struct tally_costs line_costs_at(const struct line_costs *lines, int32_t line);
void line_costs_fini(struct line_costs *lines);
