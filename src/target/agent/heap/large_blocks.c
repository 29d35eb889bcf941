#include "target/agent/heap/large_blocks.h"

#include <errno.h>
#include <stdatomic.h>

#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/system_call.h"
#include "common/wire/heap.h"
#include "common/wire/zero_pages.h"
#include "target/agent/core/channel.h"

enum { BUCKET_BITS = 10, SLOTS = 8, PAGES_IN_A_CALL = 1024 };
// A larger block is not measured, since that would hold the program up for too long.
#define LARGEST_SIZE (UINT64_C(64) << 30)

// A block's owner alone frees it, so only a free slot is ever contended.
static struct bucket {
    _Atomic uint64_t addresses[SLOTS], sizes[SLOTS];
} buckets[1 << BUCKET_BITS];
static atomic_bool has_any;

static struct bucket *bucket_of(uint64_t address)
{
    return &buckets[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

// The address may be there already, if a library has freed that block unseen.
void large_blocks_add(uint64_t address, uint64_t size)
{
    struct bucket *bucket = bucket_of(address);
    int slot = 0;
    while (slot < SLOTS && bucket->addresses[slot] != address)
        slot++;
    for (int candidate = 0; slot == SLOTS && candidate < SLOTS; candidate++) {
        uint64_t empty = 0;
        if (atomic_compare_exchange_strong(&bucket->addresses[candidate], &empty, address))
            slot = candidate;
    }
    if (slot < SLOTS)
        bucket->sizes[slot] = size;
    has_any = true;
}

// Counts the bytes of the untouched pages that lie wholly inside the block. Fails if some are no longer
// mapped.
static bool count_untouched(uint64_t address, uint64_t size, uint64_t *out)
{
    uint64_t page_size = (uint64_t)getpagesize();
    uint64_t first = round_up(address, page_size) / page_size, end = (address + size) / page_size;
    unsigned char is_resident[PAGES_IN_A_CALL];
    uint64_t untouched = 0;
    SCOPED(zero_pages_fini) struct zero_pages zero_pages = zero_pages_of_self();
    for (uint64_t page = first; page < end; page += PAGES_IN_A_CALL) {
        uint64_t count = MIN(end - page, PAGES_IN_A_CALL);
        if (SYSTEM_CALL(SYS_mincore, page * page_size, count * page_size, is_resident) != 0)
            return false;
        for (uint64_t i = 0; i < count; i++)
            untouched += !(is_resident[i] & 1);
        // A page that was only read maps the kernel's shared zero page, yet mincore calls it resident.
        untouched += zero_pages_count(&zero_pages, page, count, is_resident);
    }
    *out = untouched * page_size;
    return true;
}

__attribute__((noinline)) static void report_and_remove(struct bucket *bucket, int slot)
{
    uint64_t size = atomic_exchange(&bucket->sizes[slot], 0);
    struct wire_free measure = {.address = atomic_exchange(&bucket->addresses[slot], 0),
                                .free_kind = WIRE_MEASURED};
    int target_errno = errno;
    if (measure.address && size && size <= LARGEST_SIZE && channel_is_open() &&
        count_untouched(measure.address, size, &measure.size)) {
        channel_send_blocking(WIRE_FREE, &measure, sizeof measure, NULL, 0);
    }
    errno = target_errno;
}

void large_blocks_report(uint64_t address)
{
    struct bucket *bucket = bucket_of(address);
    for (int slot = 0; slot < SLOTS; slot++)
        if (atomic_load_explicit(&bucket->addresses[slot], memory_order_relaxed) == address)
            report_and_remove(bucket, slot);
}

void large_blocks_report_all(void)
{
    for (struct bucket *bucket = buckets; has_any && bucket < buckets + COUNT_OF(buckets); bucket++)
        for (int slot = 0; slot < SLOTS; slot++)
            if (bucket->addresses[slot])
                report_and_remove(bucket, slot);
}

void large_blocks_forget(void)
{
    for (struct bucket *bucket = buckets; has_any && bucket < buckets + COUNT_OF(buckets); bucket++)
        for (int slot = 0; slot < SLOTS; slot++)
            if (bucket->addresses[slot])
                bucket->addresses[slot] = 0;
    has_any = false;
}
