// A "collector" is a table of functions that the agent (plait's library inside the profiled program) offers
// to plait's Python package, for what NVTX cannot express about ranges, the spans of time that a program
// marks. The package looks it up by name, and may come from another release: add to the end, and never change
// a member.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COLLECTOR_SYMBOL "plait_collector"
// A pointer to a collector, which the package exports. An agent that was injected into a running process sets
// it for as long as it records.
#define INJECTED_TOOL_SYMBOL "plait_late_tool"

// `range` is from nvtxDomainRangeStartEx, and `context` is the thread state's contextvars.Context.
struct collector {
    size_t size;
    void (*set_paused)(bool paused);
    // Ties the range to an asyncio task: it gets only the samples taken under that context, not all of its
    // thread's.
    void (*bind)(uint64_t range, const void *context);
    // The calling thread's next pushed range or mark belongs to the task with that context.
    void (*enter_task)(const void *context);
    // For a generator: the range gets the calling thread's samples from a resume to the next suspend, and no
    // others.
    void (*resume)(uint64_t range);
    void (*suspend)(uint64_t range);
    // Pops the range at that zero-based depth, even from under others, which then are one less deep. `domain`
    // is NVTX's handle. Fails if the agent is not the process's NVTX tool.
    bool (*pop_at)(const void *domain, int depth);
    // Says that torch.compile has compiled an annotated function, whose calls then make no ranges.
    // An older agent lacks this and what follows.
    void (*note_compiled)(void);
    // Says that a decorated generator or coroutine began inside so many others that its resumes and suspends
    // are not followed.
    void (*note_deep_nesting)(void);
    // Once the program has loaded greenlet, `greenlet_task` gives what to bind a range to in place of the
    // context. It gives NULL in a thread's main greenlet.
    const _Atomic bool *has_greenlets;
    const void *(*greenlet_task)(const void *context);
};

// The size of the oldest collector that the package can use.
#define COLLECTOR_LEAST_SIZE offsetof(struct collector, note_compiled)
#define COLLECTOR_HAS(given, member) ((given)->size > offsetof(struct collector, member))
