// How the recorder (the plait process) learns of new greenlets. The agent (plait's library in the profiled
// program) notes their addresses in a log in the program's own memory, which the recorder reads from outside.
// common/cpython/greenlets.h explains the terms.
#pragma once
#include <stdatomic.h>
#include <stdint.h>

enum { WIRE_GREENLET_LOG_LENGTH = 1 << 14 };

struct wire_greenlet_log {
    _Atomic uint64_t count; // of all entries so far; the newest overwrite the oldest
    uint64_t began_late;    // there may be greenlets from before the first entry
    // The implementation of each new greenlet, and a few other numbers.
    _Atomic uint64_t entries[WIRE_GREENLET_LOG_LENGTH];
};
