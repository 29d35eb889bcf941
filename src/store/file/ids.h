// The ids by which the parts of a result file refer to each other. Each kind counts from 1, and 0 means none,
// unless its comment says otherwise. In a result that has been opened, an id is the index into the array of
// that kind in `struct result`.
//
// These are plain typedefs, so that ids can index arrays and cost nothing. They tell the reader what a field
// or a function takes; the compiler does not tell them apart.
//
// A "range" is a span of time that the program marks through NVTX or ITT, and a "mark" is an instant. A
// "domain" is a namespace for them.
#pragma once
#include <stdint.h>

// A process while it runs one program: after an exec it has another id. This is not the kernel's pid.
typedef uint32_t process_id;
// A thread of one such process. This is not the kernel's tid.
typedef uint32_t thread_id;

// A source file.
typedef uint32_t file_id;
// A native library or an executable. Python code, generated code and markers have module 0.
typedef uint32_t module_id;
// A Python or native function, or a marker such as "[gc]".
typedef uint32_t function_id;
// A function and a line in it. Frames have ids only in a result that has been opened.
typedef uint32_t frame_id;
// A native address or a Python line. It has one frame, and one more for each function that is inlined there.
typedef uint32_t location_id;
// A call stack: a location, and the stack of its callers. 0 is the empty stack.
typedef uint32_t stack_id;

// The domain, name, category and colour that the program gave a range, a mark or a counter.
typedef uint32_t label_id;
// A name in a domain. All labels with that name share it, whatever their category and colour.
typedef uint32_t range_id;
// An asyncio task or a generator that has a range open. 0 is the thread's own code, outside any task.
typedef uint32_t task_id;
// The ranges that are open at an event, each with the thread or task that owns it. 0 means that none is open.
typedef uint32_t context_id;
// The names of those ranges alone, without their owners.
typedef uint32_t range_path_id;
// The JSON text that a range or a mark carries.
typedef uint32_t payload_id;

// What a thread can wait for, such as a lock, a file or a socket.
typedef uint32_t object_id;

// One combination of the keys of a query's --group-by. Groups count from 0, which is a group like any other.
typedef uint32_t group_id;

// The thread or the task that owns a range, as 2 * thread or 2 * task + 1.
typedef int64_t owner_id;

// A row of an event is an array of int64_t, so the ids in it are that wide.
typedef int64_t wide_thread_id;
typedef int64_t wide_location_id;
typedef int64_t wide_stack_id;
typedef int64_t wide_label_id;
typedef int64_t wide_task_id;
typedef int64_t wide_context_id;
typedef int64_t wide_object_id;
