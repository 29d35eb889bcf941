// Finds the bytecode that each piece of a trace of CPython's JIT came from.
//
// A trace is a list of micro-operations. The JIT copies a fixed piece of machine code for each of them, one
// after the other, so the sizes of those pieces lead from an address to a micro-operation.
#pragma once
#include "common/base/vec.h"
#include "common/cpython/runtime.h"

// Two arrays of the interpreter, with an element for each kind of micro-operation. They are not exported, so
// all this is 0 if the interpreter is stripped.
struct cpython_jit_tables {
    uint64_t stencils, stencils_size;
    uint64_t names, names_size;
};

enum { TRACE_NO_INSTRUCTION = -1 };

struct trace_piece {
    uint64_t end;        // where its machine code ends, counted from the start of the trace's
    int32_t instruction; // bytes into the bytecode of the frame that is current there
};
typedef VEC(struct trace_piece) trace_piece_vec;

// Reads the `length` micro-operations at `trace`. A piece in which the current frame changes gets
// TRACE_NO_INSTRUCTION. Fails if anything cannot be read.
bool cpython_trace_read(const struct cpython_offsets *at, struct cpython_memory *memory,
                        const struct cpython_jit_tables *tables, uint64_t trace, size_t length,
                        trace_piece_vec *out);
