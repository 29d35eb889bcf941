// Arranges all of a recording's NVTX ranges and marks in lanes (rows) for the timeline, so that no two ranges
// of a lane overlap. However many ranges there are, one binary search for each pixel then finds what the
// screen shows. A range takes 20 bytes, and a payload (the value that the program attached to it) 9 more.
#pragma once
#include "store/read/result.h"

struct range_lane {
    thread_id thread;
    bool has_marks;
    const char *domain;
    int64_t style, depth; // the style is push/pop, start/end or mark
    // These have an element for each range, in the order of time. The arrays of payloads end at the last
    // range that has one.
    VEC(int64_t) starts_ns, ends_ns, payloads;
    id_vec labels; // a label stands for a range's name, category and colour
    VEC(uint8_t) payload_types;
};

// All zeros at first. A thread's lanes are together, from the outermost; its marks come last.
struct range_lanes {
    VEC(struct range_lane) all;
};

MUST_USE bool range_lanes_build(struct range_lanes *lanes, struct result *result, struct error *err);
void range_lanes_fini(struct range_lanes *lanes);

// One range, or a run of those that are too short to tell apart.
struct range_piece {
    int64_t start_ns, end_ns;
    size_t index; // in the lane, of the range in the middle
    size_t count;
};
typedef VEC(struct range_piece) range_piece_vec;

// Sets `out` to what lies between the two times. Ranges that are shorter than `least_ns`, and no further
// apart, are joined.
void range_lane_pieces(const struct range_lane *lane, int64_t from_ns, int64_t to_ns, int64_t least_ns,
                       range_piece_vec *out);
