// The Python libraries that run jobs on worker threads, and the functions by which plait knows each.
// SIGNAL-SAFE.
#pragma once

// What carries a job to its worker.
enum job_carrier {
    // An object that is put into a _queue.SimpleQueue.
    CARRIED_BY_QUEUE_ITEM,
    // A contextvars.Context. The submitter calls its `run` to set it up, and the worker to run the job.
    CARRIED_BY_CONTEXT,
};

// Functions go by their names without a class.
static const struct job_runner {
    const char *file; // the end of its path
    enum job_carrier carrier;
    const char *submits;
    const char *variable;  // of that function, which holds the carrier
    const char *starts[2]; // takes the carrier on the worker; releases differ, and the second may be NULL
    const char *encloses;  // the outermost function that belongs to the job
} job_runners[] = {
    {"/concurrent/futures/thread.py", CARRIED_BY_QUEUE_ITEM, "submit", "w", {"_worker"}, "run"},
    {"/anyio/_backends/_asyncio.py",
     CARRIED_BY_CONTEXT,
     "run_sync_in_worker_thread",
     "context",
     {"_run_job", "run"},
     "run"},
    {"/trio/_threads.py", CARRIED_BY_CONTEXT, "to_thread_run_sync", "context", {"worker_fn"}, "worker_fn"},
};
