// One thread's ranges, on their way to the recorder. The agent keeps only how deep each domain is.
//
// A call from a signal handler that interrupts another on the same thread is counted as lost.
#pragma once

#include <stdbool.h>

#include "common/wire/ranges.h"

struct domain_slot {
    uint64_t domain;
    uint32_t depth;
    uint32_t intact; // while out of step: how many of them the recorder rightly takes for open
};

// All zeros at first.
struct range_stream {
    struct wire_block *block;
    uint32_t block_number;
    uint32_t room; // words; 0 without a block, and while out of step
    bool busy;
    bool out_of_step;    // the recorder has missed a push or a pop
    bool has_tasks;      // a range has been bound to an asyncio task
    uint32_t generation; // of the agent
    uint32_t slot_count;
    struct domain_slot slots[WIRE_SLOTS];
};

// What a range or a mark says of itself.
struct range_event {
    uint64_t label; // 0 for one that is not to be recorded
    uint64_t value; // for WIRE_PARTS how many, which are nvtxPayloadData_t
    const void *parts;
    enum wire_payload payload;
};

// Both return the zero-based depth of the range, or -1. The caller of a push reads `ticks` before it finds
// the label, so that the processor can do the two at once.
int range_stream_push(uint64_t domain, const struct range_event *event, uint64_t ticks);
int range_stream_pop(uint64_t domain);
// If there is no such depth, the innermost.
void range_stream_pop_at(uint64_t domain, int depth);
void range_stream_mark(const struct range_event *event);
// Any other action. `event` may be NULL; without a payload its value is the argument.
void range_stream_send(enum wire_action action, uint64_t id, const struct range_event *event);
// The calling thread's id, or 0 if it is not being recorded.
int32_t range_stream_tid(void);

struct wire_place range_stream_place(const struct range_stream *stream);
// The child can pop its parent's ranges, but they are not the child's.
void range_stream_restart_in_child(struct range_stream *stream);
