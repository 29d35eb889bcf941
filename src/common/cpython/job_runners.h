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
    const char *variable;  // of that function, which holds the carrier; NULL with `makes_worker`
    const char *starts[2]; // takes the carrier on the worker; releases differ, and the second may be NULL
    // The outermost function that belongs to the job. It is NULL if one of `starts` runs the job itself,
    // which then ends when that function asks for the next.
    const char *encloses;
    const char *makes_worker; // starts the worker's thread; NULL if `submits` does
} job_runners[] = {
    {.file = "/concurrent/futures/thread.py",
     .carrier = CARRIED_BY_QUEUE_ITEM,
     .submits = "submit",
     .variable = "w",
     .starts = {"_worker"},
     .encloses = "run"},
    {.file = "/anyio/_backends/_asyncio.py",
     .carrier = CARRIED_BY_CONTEXT,
     .submits = "run_sync_in_worker_thread",
     .variable = "context",
     .starts = {"_run_job", "run"},
     .encloses = "run"},
    {.file = "/trio/_threads.py",
     .carrier = CARRIED_BY_CONTEXT,
     .submits = "to_thread_run_sync",
     .variable = "context",
     .starts = {"worker_fn"},
     .encloses = "worker_fn"},
    {.file = "/aiosqlite/core.py",
     .carrier = CARRIED_BY_QUEUE_ITEM,
     .submits = "_execute",
     .starts = {"_connection_worker_thread", "run"},
     .makes_worker = "__await__"},
};
