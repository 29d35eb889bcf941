// Takes one sample of the interrupted thread: its share of CPU time, its Python stack, its
// registers and the used part of its native stack. The recorder unwinds that.
#pragma once
#include "target/agent/core/thread.h"

// Runs with every signal blocked. Changes errno.
void sampler_on_signal(struct agent_thread *self, bool from_perf, const void *context);
