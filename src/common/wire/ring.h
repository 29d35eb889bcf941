// A ring buffer of variable-sized records in shared memory: any threads of one process write, and one thread
// of plait's recording process reads. Records arrive in the order in which they were reserved.
//
// SIGNAL-SAFE. A writer never waits and may be interrupted by another. The reader trusts nothing
// that it finds in the memory.
#pragma once
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// The shared counters; all zeros at first. Positions only grow.
struct ring_control {
    alignas(128) _Atomic uint64_t head;
    alignas(128) _Atomic uint64_t tail;
};

// One side's private view.
struct ring {
    struct ring_control *control;
    unsigned char *data; // aligned to 16
    uint64_t capacity;   // a power of two
    uint64_t position;   // the reader's next record
    uint64_t touched;    // how many of the bytes the reader has seen in use
};

// A record that is being written, or read.
struct ring_record {
    void *payload;
    uint32_t size;
    uint32_t kind; // not 0
    uint64_t position;
};

// Fails when the ring is full. Every reservation must be committed.
bool ring_reserve(const struct ring *ring, uint32_t kind, size_t size, struct ring_record *out);
void ring_commit(const struct ring *ring, const struct ring_record *record);

// Gives the record at `*position` and moves past it, without freeing it. Fails if none is ready.
bool ring_peek(const struct ring *ring, uint64_t *position, struct ring_record *out);
// Frees everything before `position`, which came from ring_peek.
void ring_release(struct ring *ring, uint64_t position);
// For when the writers are dead: passes over a record that was never committed. Fails if the ring
// is empty.
bool ring_skip_abandoned(struct ring *ring);
// Sends the writers back to the start of an empty ring, so that a ring that is drained often uses
// few pages however large it is.
void ring_rewind(struct ring *ring);

// Copies the start of a record, which its writer could still change. Fails if it is too short.
static inline bool ring_record_copy(const struct ring_record *record, void *out, size_t size)
{
    if (record->size >= size)
        memcpy(out, record->payload, size);
    return record->size >= size;
}
