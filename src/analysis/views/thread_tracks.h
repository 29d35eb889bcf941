// The tracks of the web viewer's timeline as tables: what each thread did in one span of time, at one width
// of screen. Their size never depends on how many events there are. A track has a thread's states, its waits,
// and its ranges, which are spans that the program marks through NVTX or ITT.
#pragma once
#include "analysis/measures/range_lanes.h"
#include "analysis/measures/tracks.h"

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

// All zeros at first.
struct thread_tracks {
    struct selection *selection;
    const struct timeline_index *index;
    int64_t most_lanes;
    struct bins bins;
    track_vec tracks;        // one for each thread that is shown
    size_t left_out;         // threads
    struct table labels;     // the names and colours of the ranges in the tables made so far
    struct idmap label_rows; // from a label (a range's name and colour) to its row in `labels`
};

// The tables of one thread. All zeros at first.
struct track_tables {
    struct table thread; // one row
    struct table
        states; // a row for each bin, and a column for each state that occurs: its percentage of the bin
    struct table waits;
    struct table lanes; // a lane is one line of ranges that do not overlap
    struct table
        pieces; // a piece is one range, or several too short to tell apart; its section is its lane's index
    int64_t hidden_lanes;
    struct interner payloads;
};

// Chooses the threads and reads their events. The user's filters in `selection` apply, but its span of time
// does not.
MUST_USE bool thread_tracks_init(struct thread_tracks *out, struct timeline_index *index,
                                 struct selection *selection, struct timeline_window window,
                                 struct error *err);
// Tables are made for one track at a time, which keeps them small.
void thread_tracks_tabulate(struct thread_tracks *all, const struct track *track, struct track_tables *out);

void track_tables_fini(struct track_tables *tables);
void thread_tracks_fini(struct thread_tracks *tracks);
void timeline_index_fini(struct timeline_index *index);
