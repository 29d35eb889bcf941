// What the agent (plait's library inside the profiled program) and the recorder (the plait process that
// writes the result) say to each other. Both come from one build, so nothing here is kept between releases.
//
// Each process makes a memfd, which holds a `wire_shared`, a ring buffer and a pool of blocks for NVTX
// ranges, and sends it with a `wire_hello` over the recorder's socket. It waits for no answer. Times are
// CLOCK_MONOTONIC.
//
// The agent is preloaded, or "injected" into a process that is already running. Where plait attaches without
// an agent, its "watcher" samples the process from outside and writes these records in the agent's place.
#pragma once
#include "common/arch/arch.h"
#include "common/cpython/runtime.h"
#include "common/wire/heap.h"
#include "common/wire/jit.h"
#include "common/wire/ranges.h"
#include "common/wire/ring.h"
#include "common/wire/title.h"
#include "common/wire/waits.h"

enum {
    WIRE_VERSION = 1,
    WIRE_RING_OFFSET = 4096,
    WIRE_RING_CAPACITY = 64 << 20,
    WIRE_STACK_LIMIT = (1 << 20) + (64 << 10), // a stack of 1 MiB, and the frames that lead to it
    WIRE_PYTHON_LIMIT = 8192,                  // entries of a Python stack
    WIRE_NO_RANK = -1,
};

static inline uint32_t wire_slot_count(uint64_t ring_capacity)
{
    return (uint32_t)(ring_capacity / 16384);
}

// The pool of blocks is half as large as the ring. The table of unwinding rules follows it, and then a slot
// for each thread, which describes the wait that it is in.
static inline uint64_t wire_memory_size(uint64_t ring_capacity)
{
    return WIRE_RING_OFFSET + ring_capacity + ring_capacity / 2 + ring_capacity / 32 +
           wire_slot_count(ring_capacity) * sizeof(struct wire_wait_slot);
}

static inline struct wire_rules wire_rules_of(const struct ring *ring)
{
    return (struct wire_rules){(struct wire_rule_slot *)(ring->data + ring->capacity + ring->capacity / 2),
                               ring->capacity / 32 / sizeof(struct wire_rule_slot) - 1};
}

static inline struct wire_wait_slot *wire_slot_at(const struct ring *ring, uint32_t index)
{
    return (struct wire_wait_slot *)(ring->data + ring->capacity + ring->capacity / 2 + ring->capacity / 32) +
           index;
}

static inline uint32_t wire_block_count(uint64_t ring_capacity)
{
    return (uint32_t)(ring_capacity / 2 / sizeof(struct wire_block));
}

static inline struct wire_block *wire_block_at(const struct ring *ring, uint32_t number)
{
    return (struct wire_block *)(ring->data + ring->capacity) + (number - 1);
}

struct wire_hello {
    uint64_t token; // the secret from the agent's environment variable
    int64_t time_ns;
    int64_t cpu_before_ns; // what a process that was found running had used by then
    uint64_t ring_capacity;
    uint32_t version;
    int32_t pid, parent_pid;   // in the process's own namespace
    int32_t rank, rank_source; // in a distributed job, and the kind of launcher that gave it
    int32_t forked_from;       // 0 if it has just been exec'd
    uint32_t is_read_only;     // the records are the watcher's, whose namespace the pids and tids are in
    uint32_t is_injected;      // the process was running before the recording
};

struct wire_shared {
    struct ring_control ring;
    // Written by the agent.
    _Atomic uint64_t lost_samples;
    _Atomic uint64_t lost_records; // of the other kinds
    _Atomic uint64_t lost_ranges;
    _Atomic uint64_t lost_allocations;    // and frees
    _Atomic uint32_t hides_malloc;        // the program's own malloc comes before the agent's
    _Atomic uint64_t main_pthread;        // with `-a memory`, unless the agent was injected
    _Atomic uint64_t greenlet_log;        // the address of a wire_greenlet_log in the program, or 0
    _Atomic uint64_t untimed_threads;     // for which timer_create failed
    _Atomic uint32_t deaf_threads;        // had blocked SIGURG before the agent was injected
    _Atomic uint32_t unreadable_children; // child processes that the watcher could not read
    _Atomic uint32_t slots_used;          // one more than the highest wait slot that has been used
    _Atomic uint32_t resident_peak_kib;   // as the process ends or execs
    // Side effects to warn of: the program has a SIGURG handler too, a sample's signal has interrupted a
    // system call, or the program has called mlockall.
    _Atomic bool has_shared_signal, has_interrupted_call, has_locked_memory;
    _Atomic int64_t stalled_ns;                   // that threads have waited for the recorder to catch up
    _Atomic uint64_t oddities[WIRE_ODDITY_COUNT]; // counts of NVTX and ITT misuses

    // The agent sets a block's bit, and the recorder clears it.
    alignas(128) _Atomic uint64_t blocks_taken[WIRE_MOST_BLOCKS / 64];
    // Written by the recorder.
    alignas(128) _Atomic uint32_t off; // the agent is to stop recording
    _Atomic uint32_t is_paused;        // paused for long: take no stacks. plait.resume() clears it too
    _Atomic uint64_t label_generation; // when this changes, the ranges' labels must be sent again
    _Atomic uint32_t stack_generation; // the same for the stacks of allocations and of jobs
    _Atomic int64_t heartbeat_ns;      // when the recorder last read the ring
    // An interpreter that was loaded after the start. Odd while `python` is being written.
    _Atomic uint32_t python_generation;
    struct cpython_symbols python;
};

enum wire_kind {
    WIRE_COMMAND = 1, // the first working directory, then the arguments; each ends in a NUL
    WIRE_THREAD_START,
    WIRE_THREAD_END,
    WIRE_SAMPLE,
    WIRE_CODE,
    WIRE_PYTHON,
    WIRE_MAPPINGS,    // the executable lines of /proc/self/maps
    WIRE_UNLOADED,    // the mappings sent so far may be gone; any payload is ignored
    WIRE_PROCESS_CPU, // a wire_process_cpu
    WIRE_LEFT_ALONE,
    WIRE_PAUSED_SAMPLE, // a wire_paused_sample in place of a sample
    WIRE_PAUSE,
    WIRE_CHILD_KILLED,
    WIRE_THREAD_NAME,     // a wire_thread
    WIRE_TITLE,           // a wire_title
    WIRE_UNSEEN_CHILDREN, // a wire_process_cpu, for children that the watcher did not see
    WIRE_DUMP_ENTRY,
    WIRE_WAIT,
    WIRE_RELEASE,
    WIRE_SOCKET_PAIR,
    WIRE_UNPOLLED, // a long time between two polls of an event loop
    WIRE_ALLOCATION,
    WIRE_NEW_ALLOCATION,
    WIRE_FREE,
    // These three are in common/wire/arenas.h.
    WIRE_RESIDENT_PAGES,
    WIRE_PAGES_RELEASED,
    WIRE_READ_ARENAS,
    WIRE_JIT_FUNCTION,
    WIRE_JIT_OBJECT,
    WIRE_SUBMISSION, // this and the next are in common/wire/jobs.h
    WIRE_JOB_START,
    // These are in common/wire/ranges.h.
    WIRE_BLOCK, // a wire_range with the thread's next block as its place
    WIRE_RANGE,
    WIRE_NAME,
    WIRE_LABEL,
    WIRE_SCHEMA,
    WIRE_COUNTER,
    WIRE_COUNT,
    WIRE_SCOPE,
};

struct wire_thread {
    int64_t time_ns, cpu_ns;
    int64_t unsampled_ns;    // at the end: as in a wire_sample
    uint64_t start_function; // at the start: the address that pthread_create was given
    int64_t run_delay_ns;    // as the scheduler counts it, if waits are recorded
    struct wire_gil gil;     // the thread's time with the GIL so far
    uint64_t cancelled_wait; // when a wait began that the thread never returned from, in counter ticks
    int32_t tid, creator;    // the second only at the start, and 0 if it is not known
    uint32_t still_running;  // in WIRE_THREAD_END: its process is about to exit or exec
    char name[128];          // Python's at the start, the kernel's at the end; may be empty
    char kernel_name[WIRE_KERNEL_NAME_ROOM]; // at the start, if plait saw that; else empty
};

enum wire_sample_flag {
    WIRE_IN_GC = 1,
    WIRE_PYTHON_CUT = 2,  // too deep: the outer frames are left out
    WIRE_PYTHON_TORN = 4, // the outer frames could not be reached
    WIRE_STACK_CUT = 8,
    WIRE_HOLDS_GIL = 16,
    WIRE_UNWOUND = 32,          // the agent has unwound the native stack, and sends frames
    WIRE_IN_DECLARED_WAIT = 64, // the program has said through ITT that the thread waits
    WIRE_BY_PERF_EVENT = 1 << 10,
    // The tick took it, for kernel time: a perf event samples the user mode.
    WIRE_BY_KERNEL_TICK = 1 << 11,
    WIRE_SWITCHES_OFTEN = 1 << 12, // a perf event would slow the thread down
    WIRE_IN_KERNEL = 1 << 13,      // and the native frames that lead there are not known
    WIRE_NO_NATIVE = 1 << 14,      // its native frames could not be taken
};

// Followed by the Python stack, then by the bytes of the native one.
struct wire_sample {
    int64_t time_ns;
    int64_t weight_ns;                 // the CPU time that the sample stands for
    int64_t accounted_ns;              // the thread's CPU clock
    int64_t unsampled_ns;              // the weight of all its samples so far that could not be taken or sent
    uint64_t stack_address, stack_end; // the second only with WIRE_UNWOUND
    uint64_t python_context;           // contextvars' current one, which tells asyncio tasks apart
    // If the agent's wrapper of a libc call took the sample: the wrapped function.
    uint64_t called_function;
    struct wire_gil gil;
    struct wire_place place; // how far the thread's log of NVTX pushes and pops had got
    int32_t tid;
    uint32_t flags;
    uint32_t python_count, stack_size;
    uint32_t unloads;     // of libraries, so far
    uint32_t page_faults; // of the thread so far; only in a CPU sample of a process that has arenas
    struct arch_registers registers;
};

// Followed by the name, the file name, the line table, and any parts of common/wire/code_parts.h.
struct wire_code {
    uint64_t identity;
    int32_t first_line;
    uint32_t name_size, file_size, table_size;
    uint8_t name_width, file_width; // bytes a character
    uint8_t name_cut;
};

struct wire_python {
    uint32_t present;
    uint32_t version; // as PY_VERSION_HEX
    uint32_t free_threaded;
    uint32_t support; // an enum cpython_support
    struct cpython_symbols symbols;
};

enum wire_activity { WIRE_RUNNING, WIRE_WAITING, WIRE_STOPPED, WIRE_SUSPENDED };

enum wire_task_kind { WIRE_ASYNCIO_TASK, WIRE_TRIO_TASK, WIRE_GREENLET };

// A thread, a task or a greenlet as it is now, for `plait dump`. Followed by a wire_wait and a
// wire_sample.
struct wire_dump_entry {
    uint32_t activity, holds_gil;
    uint64_t task, awaited; // addresses; both 0 for a thread
    char task_name[128];
    uint64_t task_kind; // an enum wire_task_kind
};

struct wire_paused_sample {
    int64_t time_ns, accounted_ns;
    int32_t tid;
};

enum wire_steering { WIRE_REQUEST_RESUME, WIRE_REQUEST_PAUSE, WIRE_REQUEST_STOP };

struct wire_pause {
    int64_t time_ns;
    uint32_t steering; // an enum wire_steering: what the program asks for
};

struct wire_child_killed {
    int64_t time_ns, pid;
};

struct wire_process_cpu {
    int64_t time_ns, cpu_ns;
};

// A program that is about to run without the agent.
struct wire_left_alone {
    uint32_t obstacle; // an enum launch_obstacle
    char path[256];
};
