// Tells a program's own signals from those that ask the agent (plait's library inside the profiled program)
// for a sample.
#pragma once
#include <signal.h>
#include <stdbool.h>

// The value that the agent's timers send. It is no address, and no number that a program would choose.
#define SAMPLE_TIMER_VALUE ((void *)0x706c6169742d7469)

// A perf event's signal has the code POLL_IN.
static inline bool is_sample_signal(const siginfo_t *info)
{
    bool is_from_timer = info->si_code == SI_TIMER && info->si_ptr == SAMPLE_TIMER_VALUE;
    return info->si_signo == SIGURG && (is_from_timer || info->si_code == POLL_IN);
}
