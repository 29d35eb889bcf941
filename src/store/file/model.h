// The rows that a result file holds, as both its writer and its readers see them. docs/format.md describes
// the file. The numbers here are in files that users keep: add to them, and never change one.
//
// A "range" is a span of time that the program marks through NVTX or ITT, and a "mark" is an instant. A
// "label" is the domain, name, category and colour of either. The wide_*_id types are ids in 64 bits.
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

// Stacks are stored as a tree: each is its parent and one more location.
struct stack_node {
    wide_location_id location;
    int64_t distance_to_parent; // its id less its parent's
};

enum { STACK_COLUMNS = sizeof(struct stack_node) / sizeof(int64_t) };

enum wait_kind { WAIT_GIL = 0, WAIT_LOCK = 1, WAIT_IO = 2, WAIT_SLEEP = 3, WAIT_KIND_COUNT };

enum wait_ending { WAIT_ENDED = 0, WAIT_STILL_OPEN = 1, WAIT_INTERRUPTED = 2 }; // the last only for locks

// A wait, or one part of it: a wait is split wherever another thread releases the object. The value is the
// time off the CPU. If waits were so many that only some were recorded, the value and the count include those
// that were left out.
struct wait_event {
    struct event event;
    int64_t kind; // an enum wait_kind
    wide_object_id object;
    int64_t count;               // of waits; 0 in all parts but the last
    int64_t whole_ns;            // the length of the whole wait, up to the end of this part
    wide_thread_id releaser;     // the thread that ended it; 0 if that is not known
    wide_stack_id release_stack; // where the releaser was; 0 if that is not known
    // These share one column, from its lowest bit on.
    uint64_t ending : 2;         // an enum wait_ending
    uint64_t is_for_clients : 1; // a listening socket is among what it waits for
    uint64_t is_supervisors : 1; // its process is a server that leaves such a socket to its children
    uint64_t unused_bits : 60;
    int64_t spinning; // for a wait that the program declared through ITT: the share of it on the CPU, in
                      // WAIT_PARTS
};

enum { WAIT_PARTS = 1024 };

// Whether this wait stands for other waits too. The margin allows for its value and its duration each being
// rounded.
static inline bool wait_is_estimated(const struct wait_event *wait)
{
    return wait->count > 1 || wait->event.value > wait->event.duration_ns + 2 * MICROSECOND;
}

static inline int64_t wait_off_cpu_ns(const struct wait_event *wait)
{
    return wait->event.value - (wait->spinning ? part_of(wait->event.value, wait->spinning, WAIT_PARTS) : 0);
}

enum { WAIT_COLUMNS = sizeof(struct wait_event) / sizeof(int64_t) };

// What happened to a "cohort" of heap blocks in one slice of time. A cohort is the blocks that one stack
// allocated within one slice, on one thread, and with no range opening or closing in between. Every row about
// them repeats their "birth" in its event, which lasts from the first allocation to the last. Its value is
// the bytes allocated, and so is 0 in all rows but the first.
//
// Sampled figures are already scaled up. A spread is the variance of such a figure, divided by the sampling
// interval.
struct heap_event {
    struct event event;
    int64_t count; // of the allocations, in HEAP_COUNT_UNITs
    int64_t freed;
    int64_t allocated_spread, freed_spread;
    int64_t age_ns; // from the end of the birth to that of the slice, when the heap's size is known
};
enum { HEAP_COLUMNS = sizeof(struct heap_event) / sizeof(int64_t), HEAP_COUNT_UNIT = 1024 };
enum { HEAP_EXACT = 1 }; // the sampling interval at which every allocation is recorded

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
    int64_t nested_ns;   // the time in ranges of its domain that are directly inside it
    wide_task_id task;   // whose samples count for it; 0 for those of its thread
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

// The thread or task that a range belongs to. With a time, that leads from a sample to the instance of the
// range.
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

// Whose code a frame runs.
enum frame_origin {
    ORIGIN_USER = 0,
    ORIGIN_LIBRARY = 1,     // the standard library, installed packages and the system
    ORIGIN_INTERPRETER = 2, // CPython's own native code
    ORIGIN_AGENT = 3,       // the wrappers in plait's preloaded library
    ORIGIN_COUNT,
};

// What the code at a location was doing when a sample interrupted it. "Loop" means the innermost one around
// it.
enum arithmetic {
    ON_VECTOR = 1,
    ON_SCALAR_FLOAT = 2,
    IN_VECTOR_LOOP = 4,
    IN_SCALAR_LOOP = 8, // it computes with floating point, and not with vectors
};
enum { ARITHMETIC_BITS = 4 };

// Frames that stand for something other than a function.
#define MARKER_GC "[gc]"
#define MARKER_EXIT "[exit]"
#define MARKER_UNSAMPLED "[unsampled]"
#define MARKER_UNWIND_FAILED "[unwind failed]"
#define MARKER_NATIVE_CUT "[native stack truncated]"
#define MARKER_PYTHON_CUT "[truncated]"
#define MARKER_UNKNOWN "[unknown]"
#define MARKER_JOB "[worker thread]"
#define MARKER_PARALLEL "[parallel]"
#define MARKER_AMBIGUOUS "[ambiguous caller]"
// These are leaves.
#define MARKER_GREENLET "[greenlet]"
#define MARKER_GREENLET_SWITCH "[greenlet switch]"
#define MARKER_KERNEL "[kernel]"
#define MARKER_NATIVE_CODE "[native code]"
#define MARKER_SPIN "[spin]"
#define MARKER_MPI_WAIT "[MPI busy wait]"
#define MARKER_OVERHEAD "[overhead]"
#define MARKER_FIRST_TOUCH "[first touch]" // its module is the library whose allocator has the pages
#define MARKERS_OF_WAITS \
    { \
        "[GIL wait]", "[lock wait]", "[I/O wait]", "[sleep]" \
    }
