// A set of hashes of what has been sent to the recorder (the plait process), in fixed memory. A hash can be
// pushed out by another, which only means that its record is sent again.
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { SEEN_SLOTS = 1 << 14 };

// All zeros is an empty set. It fills whole pages of any size.
struct seen {
    alignas(65536) _Atomic uint64_t slots[SEEN_SLOTS];
};

static inline bool seen_has(const struct seen *seen, uint64_t hash)
{
    return seen->slots[(hash >> 8) % SEEN_SLOTS] == hash || seen->slots[(hash >> 32) % SEEN_SLOTS] == hash;
}

void seen_add(struct seen *seen, uint64_t hash);
// For a set with static storage.
void seen_clear(struct seen *seen);
