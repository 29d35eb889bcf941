// Keeps the recorder (the plait process) able to say which library an address was in.
//
// The recorder reads /proc/PID/maps when it meets a new address, a little after the sample. That fails only
// if the code is gone by then, so the agent (plait's library in the profiled program) sends the mappings
// itself before a dlclose, an exec or an exit.
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

extern atomic_int mappings_unloads_under_way;
extern _Atomic uint32_t mappings_unloads; // counts the calls of dlclose that have removed a library

// True while a thread is inside dlclose.
static inline bool mappings_are_changing(void)
{
    return atomic_load_explicit(&mappings_unloads_under_way, memory_order_relaxed) > 0;
}

// Call this before a stack is sent. It notes that the recorder is going to need the mappings.
void mappings_before_sample(void);
// Sends the mappings if a stack has been sent since the last time. Also waits until the recorder has read any
// samples in JIT-compiled code, for which it needs the live process.
void mappings_send_before_leaving(void);
void mappings_forget_sent(void);
