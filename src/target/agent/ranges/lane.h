// One thread's ranges, on their way to the recorder. The agent keeps only how deep each domain is.
//
// A call from a signal handler that interrupts another on the same thread is counted as lost.
#pragma once

#include <stdbool.h>

#include "common/wire/ranges.h"

struct lane_slot {
    uint64_t domain;
    uint32_t depth;
    uint32_t intact; // while out of step: how many of them the recorder rightly takes for open
};

// All zeros at first.
struct lane {
    struct wire_block *block;
    uint32_t block_number;
    uint32_t room; // words; 0 without a block, and while out of step
    bool busy;
    bool out_of_step;    // the recorder has missed a push or a pop
    bool has_tasks;      // a range has been bound to an asyncio task
    uint32_t generation; // of the agent
    uint32_t slot_count;
    struct lane_slot slots[WIRE_SLOTS];
};

// What a range or a mark says of itself.
struct lane_event {
    uint64_t label; // 0 for one that is not to be recorded
    uint64_t value; // for WIRE_PARTS how many, which are nvtxPayloadData_t
    const void *parts;
    enum wire_payload payload;
};

// For a push. Read first, the counter's latency overlaps with the finding of the label.
uint64_t lane_ticks(void);

// Both return the zero-based depth of the range, or -1.
int lane_push(uint64_t domain, const struct lane_event *event, uint64_t ticks);
int lane_pop(uint64_t domain);
// If there is no such depth, the innermost.
void lane_pop_at(uint64_t domain, int depth);
void lane_mark(const struct lane_event *event);
// Any other action. `event` may be NULL; without a payload its value is the argument.
void lane_act(enum wire_action action, uint64_t id, const struct lane_event *event);
// The calling thread's id, or 0 if it is not being recorded.
int32_t lane_tid(void);

struct wire_place lane_place(const struct lane *lane);
// The child can pop its parent's ranges, but they are not the child's.
void lane_restart_in_child(struct lane *lane);
