// Tells the recorder (the plait process) about the pages of arenas, which are the address space that a
// library's own allocator has reserved. The recorder reads them from outside, many times a second. But pages
// can be touched and given back between two readings, so they are also measured here, just before they go.
//
// All of these keep errno, and do next to nothing in a process that has no arena. SIGNAL-SAFE.
#pragma once
#include <stdbool.h>

#include "common/wire/arenas.h"

void arena_calls_add(uint64_t address, uint64_t size);
// False if the range is certainly in no arena.
bool arena_calls_may_overlap(uint64_t address, uint64_t size);

// These two surround a call that gives pages back. The first returns how many of them are resident.
uint64_t arena_calls_before_release(uint64_t address, uint64_t size);
void arena_calls_after_release(enum wire_release_kind kind, uint64_t address, uint64_t size,
                               uint64_t resident_pages);
// Call this before the range is unmapped, moved or replaced.
void arena_calls_before_unmap(uint64_t address, uint64_t size);
// Waits until the recorder has read the arenas. Call this before an exit or an exec.
void arena_calls_before_leaving(void);
