// Keeps the recorder able to say which library an address was in.
//
// The recorder reads /proc/PID/maps when it meets a new address, a little after the sample. That
// fails only if the code is gone by then, so the agent sends the mappings itself before a dlclose,
// an exec or an exit.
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

void mappings_before_sample(void);
// Also waits for the recorder, if that still needs generated code of this process.
void mappings_send_if_sampled(void);
void mappings_forget_sent(void);
