// What threads did during a span, in as many bins as a screen has room for.
#pragma once
#include "analysis/engine/bins.h"

enum track_state {
    TRACK_CPU = WAIT_KIND_COUNT,
    TRACK_HOLDS_GIL,
    TRACK_STATE_COUNT
}; // after the kinds of wait

struct track {
    thread_id thread;
    int64_t *time_ns[TRACK_STATE_COUNT]; // by bin; NULL for a state that it was never in
    VEC(struct wait_event) waits;        // those that are longer than a bin
};
typedef VEC(struct track) track_vec;

// Fills in tracks that have only their threads. The selection's own span plays no part.
MUST_USE bool tracks_fill(track_vec *tracks, struct selection *selection, const struct bins *bins,
                          struct error *err);
void tracks_fini(track_vec *tracks);
