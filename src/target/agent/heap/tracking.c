#include "target/agent/heap/tracking.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "target/agent/core/channel.h"
#include "target/agent/core/heap.h"
#include "target/agent/core/pages.h"
#include "target/agent/core/ticks.h"
#include "target/agent/heap/allocators.h"
#include "target/agent/heap/arena_calls.h"
#include "target/agent/heap/large_blocks.h"
#include "target/agent/heap/origin.h"
#include "target/agent/heap/python_objects.h"

enum { LARGEST_PAGE = 65536 };

__thread struct countdown tracking_countdown;
bool tracking_is_exact;

// Once recording has started, `is_on` points into a page that the kernel clears in a forked child. So no
// child records an allocation before it has a connection of its own to the recorder.
static bool always_off;
static bool *is_on = &always_off;
// The python executable frees everything as it shuts down, which would hide the program's leaks. If this is
// set, recording ends where that shutdown begins.
static bool ends_at_teardown;

static inline bool is_recording(void)
{
    if (!*is_on || !channel_is_open())
        return false;
    return !ends_at_teardown || !python_objects_are_torn_down();
}

bool tracking_is_recording(void)
{
    return is_recording();
}

bool tracking_has_ended_at_teardown(void)
{
    return *is_on && channel_is_open() && !is_recording();
}

static void count_loss_unless(bool sent)
{
    if (!sent && channel_is_open())
        channel_shared()->lost_allocations++;
}

__attribute__((always_inline)) static inline void send_allocation(uint64_t address, uint64_t size,
                                                                  enum wire_source source)
{
    // An arena that is mapped in a pause may be used after it.
    if (source != WIRE_FROM_ARENA && channel_shared()->is_paused)
        return;
    struct wire_allocation allocation = {
        .ticks = ticks_now(), .address = address, .size = size, .source = source};
    int target_errno = errno;
    // A sampled block gets a "mark", a bit for its address, by which free knows to report it. A block that
    // cannot be marked is not sent, since its free would be missed.
    bool needs_mark = !tracking_is_exact && source == WIRE_FROM_ALLOCATOR;
    bool can_follow = !needs_mark || marks_add(address);
    count_loss_unless(can_follow && origin_send(&allocation));
    if (size >= WIRE_LARGE_BLOCK && !wire_source_is_reserved(source))
        large_blocks_add(address, size);
    errno = target_errno;
}

void *tracking_consider(void *block, uint64_t size, uint64_t left)
{
    if (!block || tracking_is_nested(left) || !is_recording()) {
        tracking_countdown.left = left;
        return block;
    }
    // This works on a copy. The thread's own countdown stays marked as nested until the end, so that an
    // allocation by a signal handler cannot enter here a second time.
    struct countdown countdown = {left, tracking_countdown.beyond, tracking_countdown.random};
    uint64_t interval = agent.setting.memory_interval;
    if (!tracking_is_exact && !countdown.random) {
        uint64_t seed = ticks_now() + (uint64_t)&tracking_countdown;
        countdown_begin(&countdown, seed, interval);
    }
    if (tracking_is_exact || countdown_chooses(&countdown, size, interval))
        send_allocation((uint64_t)block, size, WIRE_FROM_ALLOCATOR);
    atomic_signal_fence(memory_order_seq_cst);
    tracking_countdown = countdown;
    return block;
}

void tracking_note_mapping(void *address, uint64_t size, enum wire_source source)
{
    if (is_recording())
        send_allocation((uint64_t)address, size, source);
}

// Takes a block's mark off as the block is given back, and puts it back if a realloc has failed.
static inline void update_mark(enum wire_free_kind free_kind, uint64_t address, uint64_t size)
{
    if (free_kind == WIRE_FREED || free_kind == WIRE_MOVING_BLOCK)
        marks_remove(address);
    bool is_mapping = size != 0; // a mapping has no mark, and only a mapping comes with its size
    if (free_kind == WIRE_NOT_MOVED && !is_mapping)
        marks_add(address);
}

// A "move" is a realloc or mremap, which sends one record before the call and one after it. The recorder
// pairs the two by their thread. So a move needs an id even on a thread that the agent does not know, where
// that takes a system call.
static inline int32_t tid_for(enum wire_free_kind free_kind)
{
    const struct agent_thread *self = this_thread;
    if (self)
        return self->tid;
    bool is_part_of_move = free_kind >= WIRE_MOVING_BLOCK;
    return is_part_of_move ? gettid() : 0;
}

void tracking_note_free(enum wire_free_kind free_kind, const void *address, uint64_t size)
{
    // A block that the interpreter's shutdown frees still counts as live. Its untouched pages are measured
    // all the same, since this is the last moment at which they can be.
    bool is_about_to_go = free_kind < WIRE_MOVED;
    if (*is_on && address && is_about_to_go)
        large_blocks_report((uint64_t)address);
    if (!is_recording())
        return;
    if (!tracking_is_exact)
        update_mark(free_kind, (uint64_t)address, size);

    int32_t tid = tid_for(free_kind);
    uint64_t ticks = ticks_now();
    struct ring_record record;
    bool reserved = channel_reserve_blocking(WIRE_FREE, sizeof(struct wire_free), &record);
    if (reserved) {
        *(struct wire_free *)record.payload =
            (struct wire_free){ticks, (uint64_t)address, size, tid, free_kind};
        channel_commit(&record);
    }
    count_loss_unless(reserved);
}

void heap_start(void)
{
    allocators_start();
    if (!agent.setting.memory_interval)
        return;
    bool has_recorded_before = is_on != &always_off;
    bool *page = has_recorded_before ? is_on : pages_map(LARGEST_PAGE, -1);
    if (!page)
        return;
    madvise(page, LARGEST_PAGE, MADV_WIPEONFORK);
    ends_at_teardown = python_runtime() && loaded_program_is_python();
    tracking_is_exact = agent.setting.memory_interval == WIRE_EXACT;
    channel_shared()->hides_malloc = !allocators_see_malloc();
    channel_shared()->main_pthread = agent.is_injected_mid_run ? 0 : (uint64_t)pthread_self();
    origin_forget_sent();
    large_blocks_forget();
    heap_renew_thread();
    is_on = page;
    *page = true;
    if (agent.is_injected_mid_run)
        python_objects_check();
}

void heap_stop(void)
{
    *is_on = false;
    python_objects_unhook();
}

void heap_renew_thread(void)
{
    if (!tracking_is_nested(tracking_countdown.left))
        tracking_countdown = (struct countdown){0};
}

// The marks of the parent's blocks stay, and the recorder ignores their frees.
void heap_restart_in_child(void)
{
    if (is_on == &always_off || !agent.setting.memory_interval)
        return;
    if (channel_is_open())
        channel_shared()->main_pthread = (uint64_t)pthread_self();
    origin_forget_sent();
    large_blocks_forget();
    heap_renew_thread();
    *is_on = true;
}

void heap_report_before_leaving(void)
{
    if (!*is_on)
        return;
    large_blocks_report_all();
    arena_calls_before_leaving();
}
