// Decides, by its time, whether an event is recorded: not during a pause, nor outside --capture-range.
//
// What opens or closes the gate may come from any thread of any process, and be read after the events
// that it concerns. So events wait here for one round of draining, and the edges are exact.
#pragma once

#include "common/base/idmap.h"
#include "common/base/vec.h"
#include "store/write/writer.h"

enum gate_change { GATE_PAUSE, GATE_RESUME, GATE_TRIGGER_BEGINS, GATE_TRIGGER_ENDS };

struct gate_options {
    bool start_paused, has_trigger;
    int64_t skip, count; // instances of the trigger; a count of 0 is all
};

struct gate_window {
    int64_t start_ns, end_ns; // INT64_MAX while it is open
};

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
    int64_t paused_since_ns, settled_ns;
    uint64_t step_count;
    int64_t triggers;     // that have begun
    struct idmap holding; // those that keep the gate open
    VEC(struct gate_step) steps;
    VEC(struct gate_window) windows;

    VEC(struct held_event) events;
    range_vec ranges, counts;
    size_t old_events, old_ranges, old_counts; // how many of each are from the round before
    range_vec passed;
    int64_t passed_at_ns;
};

void gate_init(struct gate *gate, struct store_writer *writer, struct gate_options options);
// `instance` pairs a trigger's end with its beginning.
void gate_change(struct gate *gate, int64_t time_ns, enum gate_change change, uint64_t instance);
// An event that reaches beyond the open times keeps the matching part of its value. A cohort of
// blocks is kept or dropped whole, by the end of its birth.
void gate_put_event(struct gate *gate, enum event_kind kind, const struct event *event);
// A range is written in place, and then put. One that reaches into an open time is kept whole.
static inline struct range_event *gate_next_range(const struct gate *gate)
{
    return &gate->passed.at[gate->passed.count];
}
void gate_put_range(struct gate *gate);
void gate_put_count(struct gate *gate, const struct range_event *count);
// After each round. All changes up to `time_ns` must be known.
void gate_settle(struct gate *gate, int64_t time_ns);
// Nothing that ended before then is let through any more.
void gate_forget_before(struct gate *gate, int64_t time_ns);
// Hands all that it holds to the writer.
void gate_flush(struct gate *gate);
void gate_fini(struct gate *gate);

bool gate_is_open(const struct gate *gate);
bool gate_lets_through(const struct gate *gate, int64_t start_ns, int64_t end_ns);
// Whether the last instance of the trigger that was asked for has ended.
bool gate_is_spent(const struct gate *gate);
