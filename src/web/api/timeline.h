// The tracks of the page's timeline, for one span and one width of screen. Its size never depends on how many
// events there are.
#pragma once
#include "analysis/engine/selection.h"
#include "analysis/measures/range_lanes.h"

// What is worked out once for a result. All zeros at first.
struct timeline_index {
    bool is_built;
    struct range_lanes lanes;
    id_vec threads; // those with ranges first, and then by CPU time
};

struct timeline_window {
    int64_t from_ns, to_ns;
    int64_t bins, most_threads, most_lanes;
};

// Appends a JSON object. The selection's own span plays no part.
MUST_USE bool timeline_write(struct timeline_index *index, struct selection *selection,
                             struct timeline_window window, buffer *out, struct error *err);
void timeline_index_fini(struct timeline_index *index);
