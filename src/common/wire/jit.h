// How a program's description of its generated code travels from the agent (plait's library inside the
// profiled program) to the recorder (the plait process that writes the result).
#pragma once
#include <stdint.h>

enum { WIRE_MOST_JIT_LINES = 1 << 16, WIRE_MOST_JIT_SECTIONS = 1 << 12, WIRE_LARGEST_JIT_OBJECT = 16 << 20 };

// Followed by its lines, and then its name, its module and its source file, which each end in a NUL.
struct wire_jit_function {
    uint64_t address, size;
    uint32_t line_count;
    uint32_t is_inlined; // into the function that has this address
};

struct wire_jit_line {
    uint32_t end; // of its code, from the function's address
    uint32_t line;
};

// An ELF file that the program has loaded by itself. Followed by its sections, and then by its bytes; or,
// with an address, by its path and a NUL.
struct wire_jit_object {
    uint64_t address, size;
    uint64_t section_count;
};

struct wire_jit_section {
    uint64_t address, file_offset;
    char name[48];
};

// The agent's function for the events of Intel's JIT Profiling API, and the library that passes them to it.
#define JIT_ENTRY_LIBRARY "libplait-jit.so"
unsigned plait_jit_event(unsigned kind, const void *data);
