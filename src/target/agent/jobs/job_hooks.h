// Notices when Python code submits a job to a pool of threads, and when a worker starts it. The libraries of
// common/cpython/job_runners.h pass through a C method at both points, and the agent (plait's library in the
// profiled program) puts a hook before it. A program that starts no such worker gets no hook.
//
// Not signal-safe.
#pragma once

// For pthread_create, if threading.Thread.start has called it. If the new thread is a worker, this puts the
// hooks in, and reports the job that it is started for.
void job_hooks_see_new_thread(void);
// For an injected agent, whose workers may have started long ago.
void job_hooks_start_late(void);
