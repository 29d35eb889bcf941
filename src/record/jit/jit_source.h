// The source of generated code. It makes no events, but tells record/stacks the names and the unwinding rules
// of code that is in no file.
//
// An `event_source` is a table of callbacks that the recording loop calls, with state of its own for the
// recording and for each process.
#pragma once
#include "record/core/process.h"
#include "record/jit/generated.h"

extern struct event_source jit_source;

// Where each mapped file has its descriptor for GDB's JIT interface, so that a file is opened only once for
// that.
struct recording_jit {
    struct idmap gdb_lists; // from a hash of the mapping to a place in `gdb_list_distances`, counted from 1
    VEC(uint64_t) gdb_list_distances; // the descriptor's offset from the file's code; 0 if it has none
};

static inline struct recording_jit *jit_of_recording(const struct recording *recording)
{
    return recording->states.of[jit_source.index];
}

static inline struct generated *jit_of_process(const struct process *process)
{
    return process->states.of[jit_source.index];
}
