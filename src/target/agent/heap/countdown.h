// Chooses the allocations to record. Each byte has the same small chance, so the gaps between chosen bytes
// are exponential, and no pattern of sizes can fall into step with them. `interval` is the mean gap. A block
// as large as that is always chosen, and does not shorten the current gap.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// Each thread has one, which starts as all zeros. The gap to the next chosen byte is `left` + `beyond`.
struct countdown {
    uint64_t left;   // a smaller block is not chosen, and is only subtracted; at most the interval
    uint64_t beyond; // the rest of the gap
    uint64_t random;
};

// Decides whether to record a block that is at least as large as `left`, and counts it off. `random` must
// have been seeded, by countdown_begin.
bool countdown_chooses(struct countdown *countdown, uint64_t size, uint64_t interval);
void countdown_begin(struct countdown *countdown, uint64_t seed, uint64_t interval);
