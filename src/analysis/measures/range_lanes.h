// All of a result's ranges, in lanes in which none overlaps another. However many there are, what a screen
// can show of any span is then found by a search for each pixel. It takes 20 bytes a range, and 9 for a
// payload.
#pragma once
#include "store/read/result.h"

struct range_lane {
    thread_id thread;
    bool has_marks;
    const char *domain;
    int64_t style, depth;
    VEC(int64_t) starts_ns, ends_ns, payloads;
    id_vec labels;
    VEC(uint8_t) payload_types; // both may be shorter than the rest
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
    size_t index, count; // the first is that of a typical one
};
typedef VEC(struct range_piece) range_piece_vec;

// Sets `out` to what lies in the span. Ranges shorter than `least_ns` are joined if they are as near.
void range_lane_pieces(const struct range_lane *lane, int64_t from_ns, int64_t to_ns, int64_t least_ns,
                       range_piece_vec *out);
