#include "common/wire/ring.h"

#include "common/base/numbers.h"

enum { PADDING = 0, ALIGNMENT = 16 };

// A record is ready when its stamp names its own position. Positions never repeat, so bytes left
// from an earlier lap cannot pass for one, and the reader need not clear them.
struct header {
    _Atomic uint64_t stamp;
    uint32_t size, kind;
};

static uint64_t stamp_of(uint64_t position)
{
    return position ^ UINT64_C(0xa5c3917be26d480f);
}

static struct header *header_at(const struct ring *ring, uint64_t position)
{
    return (struct header *)(ring->data + (position & (ring->capacity - 1)));
}

static uint64_t footprint(uint64_t size)
{
    return sizeof(struct header) + round_up(size, ALIGNMENT);
}

static uint64_t room_before_wrap(const struct ring *ring, uint64_t position)
{
    return ring->capacity - (position & (ring->capacity - 1));
}

static void publish(const struct ring *ring, uint64_t position, uint32_t kind, uint32_t size)
{
    struct header *header = header_at(ring, position);
    header->size = size;
    header->kind = kind;
    atomic_store_explicit(&header->stamp, stamp_of(position), memory_order_release);
}

bool ring_reserve(const struct ring *ring, uint32_t kind, size_t size, struct ring_record *out)
{
    uint64_t needed = footprint(size), head, padding;
    do {
        // The tail is read first, so that it cannot be ahead of the head.
        uint64_t tail = atomic_load_explicit(&ring->control->tail, memory_order_acquire);
        head = atomic_load_explicit(&ring->control->head, memory_order_acquire);
        uint64_t room = room_before_wrap(ring, head);
        padding = needed > room ? room : 0;
        if (head + padding + needed - tail > ring->capacity)
            return false;
    } while (!atomic_compare_exchange_weak(&ring->control->head, &head, head + padding + needed));

    if (padding)
        publish(ring, head, PADDING, (uint32_t)(padding - sizeof(struct header)));
    *out = (struct ring_record){header_at(ring, head + padding) + 1, (uint32_t)size, kind, head + padding};
    return true;
}

void ring_commit(const struct ring *ring, const struct ring_record *record)
{
    publish(ring, record->position, record->kind, record->size);
}

static uint64_t trusted_head(const struct ring *ring)
{
    uint64_t head = atomic_load_explicit(&ring->control->head, memory_order_acquire);
    return MIN(head, ring->position + ring->capacity);
}

bool ring_peek(const struct ring *ring, uint64_t *position, struct ring_record *out)
{
    for (uint64_t next = *position, head = trusted_head(ring); next < head;) {
        struct header *header = header_at(ring, next);
        if (atomic_load_explicit(&header->stamp, memory_order_acquire) != stamp_of(next))
            return false;
        *out = (struct ring_record){header + 1, header->size, header->kind, next};
        if (footprint(out->size) > room_before_wrap(ring, next))
            return false;
        next += footprint(out->size);
        if (out->kind != PADDING) {
            *position = next;
            return true;
        }
    }
    return false;
}

void ring_release(struct ring *ring, uint64_t position)
{
    uint64_t reached = (ring->position & (ring->capacity - 1)) + (position - ring->position);
    ring->touched = MAX(ring->touched, MIN(reached, ring->capacity));
    ring->position = position;
    atomic_store_explicit(&ring->control->tail, position, memory_order_release);
}

bool ring_skip_abandoned(struct ring *ring)
{
    uint64_t head = trusted_head(ring), next = ring->position;
    if (next >= head)
        return false;
    do
        next += ALIGNMENT;
    while (next < head && atomic_load(&header_at(ring, next)->stamp) != stamp_of(next));
    ring_release(ring, next);
    return true;
}

void ring_rewind(struct ring *ring)
{
    uint64_t head = ring->position, start = round_up(head, ring->capacity);
    // Until the tail has moved too, writers can use only the bytes before the old position. So a ring is not
    // rewound while those are few.
    if ((head & (ring->capacity - 1)) < ring->capacity / 256)
        return;
    if (atomic_compare_exchange_strong(&ring->control->head, &head, start)) {
        ring->position = start;
        atomic_store_explicit(&ring->control->tail, start, memory_order_release);
    }
}
