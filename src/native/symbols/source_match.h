// Tells whether a Python code object can have been compiled from a text. The text may have been replaced
// since, or may only be claimed for it. This compares what the code object keeps of its source: its name, its
// lines and columns, the names that it uses, its constants and its operators. Comments leave no such trace.
#pragma once
#include <stdbool.h>

#include "common/base/vec.h"
#include "common/cpython/line_table.h"

struct code_traces {
    const char *name; // qualified or not
    struct cpython_line_table lines;
    text_vec names, strings;
    VEC(double) numbers; // absolute values
    const unsigned char *bytecode;
    size_t bytecode_size;
    bool is_bytecode_cut;
    // From Python 3.14 an integer below 256 is the argument of this instruction, and no constant. Else 0.
    unsigned small_int_opcode;
};

// `text` is UTF-8, and its lines end in "\n". In doubt the answer is no.
bool source_matches_code(const char *text, const struct code_traces *code);

// A hash of the traces, which is equal for two code objects that were compiled from one text. 0 if it is not
// known, because a tool hides some of the instructions.
uint32_t code_traces_hash(const struct code_traces *code);
