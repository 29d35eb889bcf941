#include "target/agent/heap/arena_calls.h"

#include <errno.h>
#include <sys/resource.h>

#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/system_call.h"
#include "common/wire/zero_pages.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/heap.h"
#include "target/agent/core/thread.h"
#include "target/agent/core/ticks.h"
#include "target/agent/heap/tracking.h"

enum { RECORD_PAGES = WIRE_GROUPS_IN_A_RECORD * WIRE_GROUP_PAGES };
// A larger range is not measured, since that would hold the program up for too long.
#define LARGEST_SIZE (UINT64_C(64) << 30)

// The address space is cut into zones of 16 MiB, and a zone's bit is set once an arena has lain in it. Zones
// that are a terabyte apart share a bit. A bit that is set in vain costs only time.
enum { ZONE_BITS = 24, ZONES = 1 << 16 };
static _Atomic uint64_t zones[ZONES / 64];
static atomic_bool has_any;

static bool is_zone_set(uint64_t zone)
{
    return atomic_load_explicit(&zones[zone % ZONES / 64], memory_order_relaxed) >> zone % 64 & 1;
}

static uint64_t count_zones(uint64_t address, uint64_t size)
{
    uint64_t offset = address % (1 << ZONE_BITS);
    return size ? MIN((offset + size - 1) >> ZONE_BITS, ZONES - 1) + 1 : 0;
}

void arena_calls_add(uint64_t address, uint64_t size)
{
    uint64_t first = address >> ZONE_BITS, end = first + count_zones(address, size);
    for (uint64_t zone = first; zone < end; zone++)
        zones[zone % ZONES / 64] |= UINT64_C(1) << zone % 64;
    has_any = true;
}

bool arena_calls_may_overlap(uint64_t address, uint64_t size)
{
    uint64_t first = address >> ZONE_BITS, end = first + count_zones(address, size);
    for (uint64_t zone = first; has_any && zone < end; zone++)
        if (is_zone_set(zone))
            return true;
    return false;
}

static bool send_record(enum wire_kind kind, const void *record, size_t size)
{
    bool was_sent = channel_send_blocking(kind, record, size, NULL, 0);
    if (!was_sent && channel_is_open())
        channel_shared()->lost_allocations++;
    return was_sent;
}

static bool asks_for_reading(const struct ring_record *record, const void *context)
{
    (void)context;
    return record->kind == WIRE_READ_ARENAS;
}

static void wait_for_reading(enum wire_occasion occasion)
{
    int target_errno = errno;
    struct wire_read_arenas request = {.time_ns = clock_now_ns(), .occasion = occasion};
    if (channel_send(WIRE_READ_ARENAS, &request, sizeof request))
        channel_wait_until_read(asks_for_reading, NULL);
    errno = target_errno;
}

// What the interpreter's shutdown frees still counts as live. So the recorder's last reading must come before
// the first page goes.
static void end_at_teardown(void)
{
    static _Atomic pid_t ended_in;
    if (!tracking_has_ended_at_teardown() || ended_in == agent.pid)
        return;
    wait_for_reading(WIRE_BEFORE_TEARDOWN);
    ended_in = agent.pid;
}

// A page that was only read maps the kernel's shared zero page, yet mincore calls it resident.
static void drop_zero_pages(struct zero_pages *zero_pages, uint64_t first, uint64_t count,
                            unsigned char *is_resident)
{
    uint64_t resident = 0;
    for (uint64_t i = 0; i < count; i++)
        resident += is_resident[i] & 1;
    uint64_t zeros = resident ? zero_pages_count(zero_pages, first, count, is_resident) : 0;
    for (uint64_t i = 0; zeros && i < count; i++)
        if (is_resident[i] & 1 &&
            (zeros == resident || zero_pages_count(zero_pages, first + i, 1, &is_resident[i])))
            is_resident[i] = 0;
}

// Sends those of the pages that are resident, and returns their number. All must fit into one record.
static uint64_t send_resident_pages(struct zero_pages *zero_pages, uint64_t first, uint64_t count)
{
    uint64_t page_size = (uint64_t)getpagesize(), resident = 0;
    unsigned char is_resident[RECORD_PAGES];
    if (SYSTEM_CALL(SYS_mincore, first * page_size, count * page_size, is_resident) != 0)
        return 0;
    drop_zero_pages(zero_pages, first, count, is_resident);
    struct wire_resident_pages record = {.first_group = first / WIRE_GROUP_PAGES};
    for (uint64_t i = 0; i < count; i++) {
        uint64_t position = first % WIRE_GROUP_PAGES + i, bit = is_resident[i] & 1;
        record.pages[position / WIRE_GROUP_PAGES] |= bit << position % WIRE_GROUP_PAGES;
        resident += bit;
    }
    return resident && send_record(WIRE_RESIDENT_PAGES, &record, sizeof record) ? resident : 0;
}

__attribute__((noinline)) static uint64_t measure(uint64_t address, uint64_t size)
{
    uint64_t page_size = (uint64_t)getpagesize(), resident = 0;
    uint64_t end = round_up(address + size, page_size) / page_size;
    SCOPED(zero_pages_fini) struct zero_pages zero_pages = zero_pages_of_self();
    for (uint64_t page = address / page_size; page < end;) {
        uint64_t next = MIN(round_up(page + 1, RECORD_PAGES), end);
        if (is_zone_set(page * page_size >> ZONE_BITS))
            resident += send_resident_pages(&zero_pages, page, next - page);
        page = next;
    }
    return resident;
}

uint64_t arena_calls_before_release(uint64_t address, uint64_t size)
{
    if (!arena_calls_may_overlap(address, size))
        return 0;
    end_at_teardown();
    const struct agent_thread *self = this_thread;
    if (!tracking_is_recording() || size > LARGEST_SIZE || (self && thread_is_short_of_stack(self)))
        return 0;
    int target_errno = errno;
    uint64_t resident_pages = measure(address, size);
    errno = target_errno;
    return resident_pages;
}

void arena_calls_after_release(enum wire_release_kind kind, uint64_t address, uint64_t size,
                               uint64_t resident_pages)
{
    bool is_news = kind != WIRE_PAGES_KEPT || resident_pages;
    if (!is_news || !arena_calls_may_overlap(address, size) || !tracking_is_recording())
        return;
    struct wire_pages_released record = {ticks_now(), address, size, resident_pages, kind};
    send_record(WIRE_PAGES_RELEASED, &record, sizeof record);
}

void arena_calls_before_unmap(uint64_t address, uint64_t size)
{
    uint64_t resident_pages = arena_calls_before_release(address, size);
    arena_calls_after_release(WIRE_PAGES_KEPT, address, size, resident_pages);
}

void arena_calls_before_leaving(void)
{
    if (has_any && tracking_has_ended_at_teardown())
        end_at_teardown();
    else if (has_any)
        wait_for_reading(WIRE_BEFORE_LEAVING);
}

// The pages of the pause would otherwise go to the first samples after it.
void heap_report_before_resume(void)
{
    if (has_any && tracking_is_recording() && channel_shared()->is_paused)
        wait_for_reading(WIRE_BEFORE_RESUME);
}

uint32_t heap_count_page_faults(void)
{
    struct rusage usage = {0};
    if (has_any)
        SYSTEM_CALL(SYS_getrusage, RUSAGE_THREAD, &usage);
    return (uint32_t)usage.ru_minflt;
}
