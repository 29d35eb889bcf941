#include "target/agent/heap/tracking.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "target/agent/core/channel.h"
#include "target/agent/core/heap.h"
#include "target/agent/core/pages.h"
#include "target/agent/core/ticks.h"
#include "target/agent/heap/allocators.h"
#include "target/agent/heap/large_blocks.h"
#include "target/agent/heap/origin.h"
#include "target/agent/heap/python_objects.h"

enum { LARGEST_PAGE = 65536 };

__thread struct countdown tracking_countdown;
bool tracking_is_exact;

// In a page that the kernel clears in a child, so that none records before it has a ring of its own.
static bool never;
static bool *is_on = &never;
// The teardown of the python executable is no part of the program. It would free all that has leaked.
static bool ends_at_teardown;

static inline bool is_recording(void)
{
    return *is_on && channel_is_open() && !(ends_at_teardown && python_objects_are_torn_down());
}

static void count_loss_unless(bool sent)
{
    if (!sent && channel_is_open())
        channel_shared()->lost_allocations++;
}

__attribute__((always_inline)) static inline void send_allocation(uint64_t address, uint64_t size,
                                                                  enum wire_source source)
{
    if (channel_shared()->idle)
        return;
    struct wire_allocation allocation = {
        .ticks = ticks_now(), .address = address, .size = size, .source = source};
    int target_errno = errno;
    count_loss_unless((tracking_is_exact || source != WIRE_FROM_ALLOCATOR || marks_add(address)) &&
                      origin_send(&allocation));
    if (size >= WIRE_LARGE_BLOCK && source != WIRE_FROM_RESERVATION)
        large_blocks_add(address, size);
    errno = target_errno;
}

void *tracking_consider(void *block, uint64_t size, uint64_t left)
{
    if (!block || tracking_is_nested(left) || !is_recording()) {
        tracking_countdown.left = left;
        return block;
    }
    struct countdown countdown = {left, tracking_countdown.beyond, tracking_countdown.random};
    uint64_t interval = agent.setting.memory_interval;
    if (!tracking_is_exact && !countdown.random)
        countdown_begin(&countdown, ticks_now() + (uint64_t)&tracking_countdown, interval);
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

void tracking_note_free(enum wire_free_kind free_kind, const void *address, uint64_t size)
{
    // What the interpreter's teardown frees stays live, but this is the last chance to look at it.
    if (*is_on && address && free_kind < WIRE_MOVED)
        large_blocks_report((uint64_t)address);
    if (!is_recording())
        return;
    if (!tracking_is_exact && (free_kind == WIRE_FREED || free_kind == WIRE_MOVING_BLOCK))
        marks_remove((uint64_t)address);
    if (!tracking_is_exact && free_kind == WIRE_NOT_MOVED && !size)
        marks_add((uint64_t)address);
    const struct agent_thread *self = this_thread;
    int32_t tid = self ? self->tid : free_kind >= WIRE_MOVING_BLOCK ? gettid() : 0;
    uint64_t ticks = ticks_now();
    struct ring_record record;
    bool reserved = channel_reserve_patiently(WIRE_FREE, sizeof(struct wire_free), &record);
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
    bool *page = is_on != &never ? is_on : agent.setting.memory_interval ? pages_map(LARGEST_PAGE, -1) : NULL;
    if (!page || !agent.setting.memory_interval)
        return;
    madvise(page, LARGEST_PAGE, MADV_WIPEONFORK);
    ends_at_teardown = python_runtime() && loaded_program_is_python();
    tracking_is_exact = agent.setting.memory_interval == WIRE_EXACT;
    channel_shared()->hides_malloc = !allocators_see_malloc();
    channel_shared()->main_pthread = agent.is_injected ? 0 : (uint64_t)pthread_self();
    origin_forget_sent();
    large_blocks_forget();
    heap_renew_thread();
    *(is_on = page) = true;
    if (agent.is_injected)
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
    if (is_on == &never || !agent.setting.memory_interval)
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
    if (*is_on)
        large_blocks_report_all();
}
