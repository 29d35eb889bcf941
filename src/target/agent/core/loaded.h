// Finds the loaded program or library that holds an address. Not signal-safe.
#pragma once
#include <link.h>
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

struct loaded_headers {
    struct dl_phdr_info object;
    ElfW(Phdr) dynamic; // the only header in `object`, if the others are not where a linker puts them
};

// Describes the one that holds this address as dl_iterate_phdr would, but without that function's lock. A
// caller that has the GIL must not wait for that lock: a Python callback may hold it, and wait for the GIL.
bool loaded_find_headers(const void *inside, struct loaded_headers *out);

bool loaded_program_is_python(void);
bool loaded_is_program(const void *address);
// SIGNAL-SAFE.
bool loaded_is_agent(const void *address);
