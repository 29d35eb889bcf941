// A thread's state for sampling the CPU time of wrapped calls, such as read, without a signal. Samples are
// due at random instants on the thread's CPU clock. All zeros at first.
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct call_clock {
    int64_t until_cpu_ns;    // calls are sampled until the thread's CPU clock shows this; 0 if they are not
    uint64_t seed;           // chooses the instants at which samples are due
    int64_t instants_passed; // how many instants had passed when the CPU clock was last read
    uint64_t earliest_ticks; // the next instant cannot come before this reading of the cycle counter
    uint64_t caller_sp;      // the stack pointer from which a call is being made; 0 between calls
    uint64_t tail_called;    // the function that is being called, if its wrapper jumped to it; else 0
    bool has_user_work;      // the call does much in user mode, and may make other wrapped calls
};
