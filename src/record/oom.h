// Tells a kill for lack of memory from any other SIGKILL.
#pragma once
#include <stdint.h>

// How many processes of our control group the kernel has killed for memory; without that, of the
// whole machine; else 0.
int64_t oom_kill_count(void);
