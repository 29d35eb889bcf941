// A filter in front of the result's writer. It drops the events that happen during a pause, or outside the
// instances of the "trigger", which is the range (a span of time that the program marks through NVTX) that
// --capture-range names.
//
// A pause or a trigger may come from any thread of any process, and be read after the events that it
// concerns. So events are held here for one round of reading the processes, and the times of opening and
// closing are exact.
#pragma once

#include "common/base/idmap.h"
#include "common/base/vec.h"
#include "store/write/writer.h"

enum gate_change { GATE_PAUSE, GATE_RESUME, GATE_TRIGGER_BEGINS, GATE_TRIGGER_ENDS };

struct gate_options {
    bool start_paused, has_trigger;
    int64_t skip, count; // instances of the trigger; a count of 0 is all
};

// A period in which the gate lets events through.
struct gate_window {
    int64_t start_ns, end_ns; // INT64_MAX while it is open
};

// A change that has been reported but not yet applied. `order` breaks ties in time.
struct gate_step {
    int64_t time_ns;
    uint64_t instance, order;
    enum gate_change change;
};

struct held_event {
    union any_event row;
    enum event_kind kind;
};

typedef VEC(struct range_event) range_vec;

struct gate {
    struct store_writer *writer;
    struct gate_options options;
    bool paused;
    int64_t paused_since_ns;
    int64_t settled_ns;   // the time of the last change that was applied
    uint64_t step_count;  // of all changes so far
    int64_t triggers;     // how many instances of the trigger have begun
    struct idmap holding; // the instances that keep the gate open now
    VEC(struct gate_step) steps;
    VEC(struct gate_window) windows;

    // What is being held. `counts` are the values of counters.
    VEC(struct held_event) events;
    range_vec ranges, counts;
    size_t old_events, old_ranges, old_counts; // how many of each are from the round before
    range_vec passed;     // ranges that were let through, and go to the writer in batches
    int64_t passed_at_ns; // when the last batch was due
};

void gate_init(struct gate *gate, struct store_writer *writer, struct gate_options options);
// `instance` pairs a trigger's end with its beginning.
void gate_change(struct gate *gate, int64_t time_ns, enum gate_change change, uint64_t instance);
// An event that lies partly in a pause keeps the matching share of its value. An event that sums a group of
// heap blocks is kept or dropped whole, by the time of the group's last allocation.
void gate_put_event(struct gate *gate, enum event_kind kind, const struct event *event);
// To add a range, fill in gate_next_range() and call gate_put_range(). One that overlaps an open period is
// kept whole.
static inline struct range_event *gate_next_range(const struct gate *gate)
{
    return &gate->passed.at[gate->passed.count];
}
void gate_put_range(struct gate *gate);
void gate_put_count(struct gate *gate, const struct range_event *count);
// Call after each round. It passes on the events of the round before. All changes up to `time_ns` must be
// known.
void gate_settle(struct gate *gate, int64_t time_ns);
// Frees the periods that ended before then. Events from those are dropped from now on.
void gate_forget_before(struct gate *gate, int64_t time_ns);
// Hands all that it holds to the writer.
void gate_flush(struct gate *gate);
void gate_fini(struct gate *gate);

bool gate_is_open(const struct gate *gate);
bool gate_lets_through(const struct gate *gate, int64_t start_ns, int64_t end_ns);
// Whether the last instance of the trigger that was asked for has ended.
bool gate_capture_is_over(const struct gate *gate);
