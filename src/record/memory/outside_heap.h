// Records the main thread's stack whenever a process's memory grows outside the heap, that is, in no block
// whose allocation plait has seen.
//
// A library with an allocator of its own often takes memory on its own threads, which have no Python frames.
// The main thread's line that waits for them is the one that the user can change.
#pragma once
#include <stdint.h>

struct process;

// Less than this outside the heap is not looked into.
#define OUTSIDE_HEAP_LEAST_BYTES (INT64_C(64) << 20)

// After each poll, once the process's ring buffer has been read.
void outside_heap_poll(struct process *process, int64_t now_ns);
