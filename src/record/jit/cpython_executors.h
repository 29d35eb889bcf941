// The code that CPython's JIT has made in one process, read from outside. An executor is the interpreter's
// object for one compiled trace. What was read of it stays known after it has been freed.
// All zeros is an empty set.
#pragma once
#include <sys/types.h>

#include "common/base/idmap.h"
#include "record/jit/cpython_trace.h"

struct executor {
    struct executor_fields {
        uint64_t trace, length;
        uint64_t start, size; // of its machine code
        uint64_t trace_start; // before 3.15 the machine code begins with a function that calls this
    } fields;
    uint64_t address;
    int64_t seen_ns; // when it was last found alive
    bool trace_is_read;
    trace_piece_vec pieces;
};

struct executors {
    struct cpython_memory memory;
    pid_t reading_tid;
    struct cpython_runtime runtime;
    struct cpython_jit_tables tables;

    VEC(struct executor) all;
    struct idmap by_page;
    uint32_t list_offset; // in an interpreter's state; 0 until it has been found
    int64_t listed_ns, next_listing_ns;
};

// Fails unless this is a Python that can have the JIT. The tables have the process's addresses.
bool executors_init(struct executors *executors, pid_t reading_tid, const struct cpython_symbols *symbols,
                    const struct cpython_jit_tables *tables);
// The executor whose code was at this address at that time, or NULL. Valid until the next call.
struct executor *executors_find(struct executors *executors, uint64_t address, int64_t time_ns);
// Sets `*instruction` to the offset of the bytecode that this address came from, or to TRACE_NO_INSTRUCTION.
// Fails if the trace is not known.
bool executors_instruction_at(struct executors *executors, struct executor *executor, uint64_t address,
                              int32_t *instruction);
void executors_fini(struct executors *executors);
