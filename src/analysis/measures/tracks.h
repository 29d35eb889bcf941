// The timeline's track of each thread: how long it ran, waited and held the GIL in each bin of time.
#pragma once
#include "analysis/engine/bins.h"

// The states of a thread: the kinds of wait, and then these.
enum track_state { TRACK_CPU = WAIT_KIND_COUNT, TRACK_HOLDS_GIL, TRACK_STATE_COUNT };

struct track {
    thread_id thread;
    int64_t *time_ns[TRACK_STATE_COUNT]; // by bin; NULL for a state that it was never in
    VEC(struct wait_event) waits;        // those that are longer than a bin
};
typedef VEC(struct track) track_vec;

// Fills in tracks of which only `thread` is set. It uses the time span of `bins`, not that of the selection,
// from which it takes only the user's filters.
MUST_USE bool tracks_fill(track_vec *tracks, struct selection *selection, const struct bins *bins,
                          struct error *err);
void tracks_fini(track_vec *tracks);
