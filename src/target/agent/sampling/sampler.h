// Takes one sample of the interrupted thread: the CPU time that it stands for (its "weight"), its Python
// stack, its registers and the used part of its native stack, which the recorder (the plait process) unwinds.
// The signal comes from a perf event, or from a timer that the kernel's tick drives.
#pragma once
#include "target/agent/core/thread.h"

// Runs with every signal blocked. Changes errno.
void sampler_on_signal(struct agent_thread *self, bool from_perf, const void *context);
