// A range stream carries one thread's NVTX events to the recorder (the plait process): pushes and pops of
// ranges (named spans of time), and marks. Those are many, so the thread writes them to a "block", a shared
// buffer of its own. Other events go through the process's ring buffer (the "ring"), with the "place" that
// the thread had reached in its block, which lets the recorder merge the two. The agent (plait's library in
// the profiled program) itself keeps only the number of open ranges in each NVTX domain, in a "slot".
//
// A stream is "out of step" after a push or a pop has been lost. It then sends its depths before anything
// else.
//
// A call from a signal handler that interrupts another on the same thread is counted as lost.
#pragma once

#include <stdbool.h>

#include "common/wire/ranges.h"

struct domain_slot {
    uint64_t domain;
    uint32_t depth;
    uint32_t intact; // while out of step: how many open ranges the recorder knows correctly
};

// All zeros at first.
struct range_stream {
    struct wire_block *block;
    uint32_t block_number;
    uint32_t room; // free words in the block; 0 without a block, and while out of step
    bool busy;
    bool out_of_step;          // the recorder has missed a push or a pop
    bool has_tasks;            // a range has been bound to an asyncio task
    uint32_t recording_number; // the agent's recording_number when the stream was last used
    uint32_t slot_count;
    struct domain_slot slots[WIRE_SLOTS];
};

// What a range or a mark says of itself.
struct range_event {
    uint64_t label;    // a hash of its attributes; 0 if it is not to be recorded
    uint64_t value;    // the payload's value, or with WIRE_PARTS the number of `parts`
    const void *parts; // an array of nvtxPayloadData_t
    enum wire_payload payload;
};

// Both return the zero-based depth of the range, or -1. The caller of a push reads `ticks` before it finds
// the label, so that the processor can do the two at once.
int range_stream_push(uint64_t domain, const struct range_event *event, uint64_t ticks);
int range_stream_pop(uint64_t domain);
// Pops the range at that depth, even from under others. If there is no such depth, it pops the innermost.
void range_stream_pop_at(uint64_t domain, int depth);
void range_stream_mark(const struct range_event *event);
// Sends any other action, through the ring. `event` may be NULL; without a payload its value is the argument.
void range_stream_send(enum wire_action action, uint64_t id, const struct range_event *event);
// The calling thread's id, or 0 if it is not being recorded.
int32_t range_stream_tid(void);

// How far the thread has written, which tells the recorder which ranges hold a sample.
struct wire_place range_stream_place(const struct range_stream *stream);
// The child can pop its parent's ranges, but they are not the child's.
void range_stream_restart_in_child(struct range_stream *stream);
