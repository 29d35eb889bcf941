// Tells the recorder (the plait process) which task has created which, so that a child is in its parent's
// ranges (spans of time that the program marks). A task is known by its contextvars.Context, and a child gets
// a copy of its parent's. So the agent (plait's library in the profiled program) puts hooks where asyncio's
// tasks and others make that copy, and where a Context ends, since another will have its address.
//
// Only a program that opens a range in a task gets the hooks. Not signal-safe.
#pragma once

// Call this, with the GIL, after the calling thread has reported a range of a task or of a coroutine.
void child_tasks_watch(void);
