// Finds the loaded program or library that holds an address. Not signal-safe.
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct loaded {
    uint64_t start, end;
    bool is_only_python; // libpython or the python executable, as opposed to a program with Python linked in
    const char *path;    // empty for the program
};

// The one that holds this address; all zeros if there is none.
struct loaded loaded_find(const void *inside);

static inline bool loaded_holds(const struct loaded *object, uint64_t address)
{
    return address >= object->start && address < object->end;
}

bool loaded_program_is_python(void);
bool loaded_is_program(const void *address);
// SIGNAL-SAFE.
bool loaded_is_agent(const void *address);
