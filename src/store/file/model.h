// What a result holds, as both its writer and its readers see it. docs/format.md has the file.
// The numbers here are in files that users keep: add to them, and never change one.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "store/events/descriptor.h"
#include "store/file/ids.h"

enum { STORE_APPLICATION_ID = 0x504c4954, STORE_FORMAT = 1 }; // "PLIT"

// Times count from the start of the recording.
struct event {
    int64_t time_ns, duration_ns;
    wide_thread_id thread;
    wide_stack_id stack;     // 0 for none
    wide_context_id context; // the ranges that are open; 0 for none
    int64_t value;
};

enum { EVENT_COLUMNS = sizeof(struct event) / sizeof(int64_t) };

// A stack is its parent and one more location.
struct stack_node {
    wide_location_id location;
    int64_t distance_to_parent;
};

enum { STACK_COLUMNS = sizeof(struct stack_node) / sizeof(int64_t) };

enum wait_kind { WAIT_GIL = 0, WAIT_LOCK = 1, WAIT_IO = 2, WAIT_SLEEP = 3, WAIT_KIND_COUNT };

enum wait_ending { WAIT_ENDED = 0, WAIT_STILL_OPEN = 1, WAIT_INTERRUPTED = 2 }; // the last only for locks

// One stretch of a wait: up to a release, or up to its end. The value is the time off the CPU; in a
// flood it includes that of the waits that were thinned out, and so does the count.
struct wait_event {
    struct event event;
    int64_t kind; // an enum wait_kind
    wide_object_id object;
    int64_t count;               // 0 but for the last stretch
    int64_t whole_ns;            // of the wait, so far
    wide_thread_id releaser;     // 0 if it is not known
    wide_stack_id release_stack; // where the releaser was; 0 if that is not known
    // These share one column, from its lowest bit on.
    uint64_t ending : 2;
    uint64_t is_for_clients : 1; // a listening socket is among what it waits for
    uint64_t is_supervisors : 1; // its process leaves such a socket to its children
    uint64_t unused_bits : 60;
    int64_t spinning; // of a wait that the program declared: the WAIT_PARTS of its value that were on the CPU
};

enum { WAIT_PARTS = 1024 };

// Whether it stands for others too. Its value and its duration are each rounded.
static inline bool wait_is_estimated(const struct wait_event *wait)
{
    return wait->count > 1 || wait->event.value > wait->event.duration_ns + 2 * MICROSECOND;
}

static inline int64_t wait_off_cpu_ns(const struct wait_event *wait)
{
    return wait->event.value - (wait->spinning ? part_of(wait->event.value, wait->spinning, WAIT_PARTS) : 0);
}

enum { WAIT_COLUMNS = sizeof(struct wait_event) / sizeof(int64_t) };

// What happened in one slice of time to a cohort: the blocks that one stack allocated within one slice, on
// one thread and with no range opening or closing in between. The event is their birth, from the first to
// the last, in every row about them. Its value is the bytes allocated, so 0 in all rows but the first.
//
// Sampled figures are already scaled up. A spread is the variance of one, over the sampling interval.
struct heap_event {
    struct event event;
    int64_t count; // of the allocations, in HEAP_COUNT_UNITs
    int64_t freed;
    int64_t allocated_spread, freed_spread;
    int64_t age_ns; // from the end of the birth to that of the slice, when the heap's size is known
};
enum { HEAP_COLUMNS = sizeof(struct heap_event) / sizeof(int64_t), HEAP_COUNT_UNIT = 1024 };
enum { HEAP_EXACT = 1 }; // as the interval

enum range_style { RANGE_PUSH = 0, RANGE_START = 1, RANGE_MARK = 2, RANGE_STYLE_COUNT };
#define RANGE_STYLE_NAMES \
    { \
        "push", "start", "mark" \
    }

enum payload_type {
    PAYLOAD_NONE = 0,
    PAYLOAD_SIGNED = 1,
    PAYLOAD_UNSIGNED = 2,
    PAYLOAD_DOUBLE = 3, // its bits
    PAYLOAD_JSON = 4,   // an id in `payloads`
    PAYLOAD_TYPE_COUNT,
};

static inline double payload_number_value(int64_t type, int64_t bits)
{
    return type == PAYLOAD_DOUBLE     ? double_from_bits((uint64_t)bits)
           : type == PAYLOAD_UNSIGNED ? (double)(uint64_t)bits
                                      : (double)bits;
}

// One instance of a range, or a mark.
//
// A task is an asyncio task or a generator. Its number is used again once it has no range open, so
// only together with a time does it name one.
struct range_event {
    int64_t time_ns, duration_ns;
    wide_thread_id thread; // that began it
    wide_label_id label;
    int64_t style, depth;
    int64_t nested_ns;   // of ranges of its domain directly inside it
    wide_task_id task;   // whose samples it holds; 0 for its thread's
    wide_task_id within; // the task in which it began, if that had a range open
    int64_t unfinished;  // it was still open when its thread, its process or the recording ended
    int64_t payload_type, payload;
};
enum { RANGE_COLUMNS = sizeof(struct range_event) / sizeof(int64_t) };

// Room for any row that begins with an event.
union any_event {
    struct event event;
    struct wait_event wait;
    struct heap_event heap;
    int64_t columns[EVENT_MOST_COLUMNS];
};

// Whose range an entry of a context is: with a time, that leads from a sample to the instance.
static inline owner_id range_owner(wide_thread_id thread, wide_task_id task)
{
    return task ? 2 * task + 1 : 2 * thread;
}

static inline bool owner_is_task(owner_id owner)
{
    return owner & 1;
}

static inline int64_t owner_thread_or_task(owner_id owner)
{
    return owner / 2;
}

#define DEFAULT_DOMAIN "NVTX"

enum frame_kind { FRAME_PYTHON = 0, FRAME_NATIVE = 1, FRAME_JIT = 2, FRAME_MARKER = 3, FRAME_KIND_COUNT };

enum frame_origin {
    ORIGIN_USER = 0,
    ORIGIN_LIBRARY = 1,     // the standard library, installed packages and the system
    ORIGIN_INTERPRETER = 2, // CPython's own native code
    ORIGIN_AGENT = 3,       // plait's wrappers
    ORIGIN_COUNT,
};

// What the code at a location does, if that was interrupted there. A loop is the innermost around it.
enum arithmetic {
    ON_VECTOR = 1,
    ON_SCALAR_FLOAT = 2,
    IN_VECTOR_LOOP = 4,
    IN_SCALAR_LOOP = 8, // it computes with floating point, and not with vectors
};
enum { ARITHMETIC_BITS = 4 };

// Frames that stand for something other than a function.
#define MARKER_GC "[gc]"
#define MARKER_UNSAMPLED "[unsampled]"
#define MARKER_UNWIND_FAILED "[unwind failed]"
#define MARKER_NATIVE_CUT "[native stack truncated]"
#define MARKER_PYTHON_CUT "[truncated]"
#define MARKER_UNKNOWN "[unknown]"
#define MARKER_PARALLEL "[parallel]"
#define MARKER_AMBIGUOUS "[ambiguous caller]"
// These are leaves.
#define MARKER_KERNEL "[kernel]"
#define MARKER_NATIVE_CODE "[native code]"
#define MARKER_SPIN "[spin]"
#define MARKER_MPI_WAIT "[MPI busy wait]"
#define MARKER_OVERHEAD "[overhead]"
#define MARKERS_OF_WAITS \
    { \
        "[GIL wait]", "[lock wait]", "[I/O wait]", "[sleep]" \
    }
