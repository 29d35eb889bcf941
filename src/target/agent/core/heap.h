// The calls by which the rest of the agent (plait's library in the profiled program) drives the recording of
// allocations, which is in target/agent/heap.
//
// That is linked into a second build of the agent. The usual one has no wrapper of malloc at all, so
// allocation costs a program nothing unless it is recorded.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// Not signal-safe. Call it once the agent has set up the first thread.
void heap_start(void);
void heap_restart_in_child(void);
// The process is about to exit or exec.
void heap_report_before_leaving(void);
// The program is about to end a pause.
void heap_report_before_resume(void);
// These two are for an injected agent. The first says whether `name` is a wrapped allocation function.
bool heap_wraps(const char *name);
void heap_stop(void);
// Call this when the calling thread has not run in this recording before.
void heap_renew_thread(void);
// The calling thread's page faults so far, for a sample; 0 if the recorder has no use for them.
uint32_t heap_count_page_faults(void);
// For the wrapper of sigaction, which CPython calls once it has chosen its allocators.
void heap_watch_interpreter(void);
