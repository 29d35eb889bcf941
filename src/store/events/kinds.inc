// Every kind of event: its name, its number in a result file, and its descriptor.
// The numbers are in files that users keep: add the next one at the end, and never change or reuse one.

// The value of these is CPU time in nanoseconds.
EVENT_KIND(EVENT_SAMPLE, 1, plain_descriptor)    // spent within the duration, if there is one
EVENT_KIND(EVENT_UNSAMPLED, 2, plain_descriptor) // that no sample covers, spent within the duration
// The value is the bytes that the thread's process has resident from now on.
EVENT_KIND(EVENT_RESIDENT, 3, gauge_descriptor)
// The value is CPU time that belongs to the stack of an earlier sample, which did not count it.
EVENT_KIND(EVENT_TAIL, 4, plain_descriptor)

EVENT_KIND(EVENT_RANGE, 5, range_descriptor) // a span of time that the program marked through NVTX
EVENT_KIND(EVENT_COUNTER, 6, counter_descriptor) // the payload is the counter's value from now on
EVENT_KIND(EVENT_WAIT, 7, wait_descriptor)

// The value of these is the nanoseconds that the thread has spent since its last event of the same kind.
EVENT_KIND(EVENT_RUNNABLE, 8, plain_descriptor)     // in the scheduler's queue, also after a wait
EVENT_KIND(EVENT_GIL_HELD, 9, plain_descriptor)     // holding the GIL, somewhere in the duration
EVENT_KIND(EVENT_GIL_BLOCKED, 10, plain_descriptor) // holding the GIL, times the number of waiting threads
// A long time between two polls of an event loop. The value equals the duration.
EVENT_KIND(EVENT_UNPOLLED, 11, plain_descriptor)

EVENT_KIND(EVENT_HEAP, 12, heap_descriptor)

// Like EVENT_RESIDENT, these are bytes of the thread's process from now on.
EVENT_KIND(EVENT_PROPORTIONAL, 13, gauge_descriptor) // PSS: each shared page is divided among its users
EVENT_KIND(EVENT_FILE_BACKED, 14, gauge_descriptor)  // the part of the PSS that is files
EVENT_KIND(EVENT_UNTOUCHED, 15, gauge_descriptor)    // of the heap's large blocks, not resident
EVENT_KIND(EVENT_RESERVED, 16, gauge_descriptor)     // address space that is no part of the heap
EVENT_KIND(EVENT_COPIED, 17, gauge_descriptor)       // shared at a fork, and written to since
EVENT_KIND(EVENT_SHARED, 18, gauge_descriptor)       // the part of the PSS that is shared memory

// Only the first release wrote this. A merge copies it, and no view reads it.
EVENT_KIND(EVENT_RESERVATION, 19, plain_descriptor)
// The value is the pid of a child that the thread's process found ended by SIGKILL.
EVENT_KIND(EVENT_CHILD_KILLED, 20, plain_descriptor)
// Like EVENT_RESIDENT: the part of it that counts for other processes, which share those pages.
EVENT_KIND(EVENT_OVERLAP, 21, gauge_descriptor)
// Like EVENT_HEAP, but about the bytes of a group of heap blocks that have never been used.
EVENT_KIND(EVENT_HEAP_UNTOUCHED, 22, heap_descriptor)
// The value is the bytes in use, when last measured, of the address space that the stack reserved.
EVENT_KIND(EVENT_RESERVATION_USED, 23, plain_descriptor)
// The value is new resident bytes outside the heap. The stack is the main thread's.
EVENT_KIND(EVENT_OUTSIDE_GROWTH, 24, plain_descriptor)

// A sample of the time for which tasks, such as asyncio's, were suspended.
EVENT_KIND(EVENT_TASK_WAIT, 25, task_wait_descriptor)
