#include "analysis/measures/durations.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/hash.h"

enum { FEW = 16 }; // up to this many distinct durations are searched one by one

uint32_t durations_find(struct durations *durations, int64_t ns)
{
    size_t known = durations->distinct.count, position = 0;
    if (known > FEW)
        position = idmap_get(&durations->positions, (uint64_t)ns);
    else
        for (size_t i = 0; i < known; i++)
            if (durations->distinct.at[i].ns == ns)
                position = i + 1;
    if (!position) {
        vec_push(&durations->distinct, {ns, 0});
        position = known + 1;
        for (size_t i = durations->positions.count; i < position && position > FEW; i++)
            idmap_put(&durations->positions, (uint64_t)durations->distinct.at[i].ns, (uint32_t)i + 1);
    }
    if (!durations->short_positions && durations->count > 4 * DURATIONS_SHORT_NS)
        durations->short_positions = alloc_zeroed(DURATIONS_SHORT_NS, sizeof *durations->short_positions);
    if (durations->short_positions && (uint64_t)ns < DURATIONS_SHORT_NS)
        durations->short_positions[ns] = (uint32_t)position;
    return (uint32_t)position;
}

void durations_fini(struct durations *durations)
{
    vec_fini(&durations->distinct);
    idmap_fini(&durations->positions);
    free(MOVE(durations->short_positions));
    durations->count = 0;
}

static void swap(struct duration_count *a, struct duration_count *b)
{
    struct duration_count moved = *a;
    *a = *b;
    *b = moved;
}

// Quickselect.
int64_t durations_at(struct durations *durations, int64_t rank)
{
    struct duration_count *values = durations->distinct.at;
    for (size_t first = 0, end = durations->distinct.count; first < end;) {
        swap(&values[first + hash_word(first, end) % (end - first)], &values[end - 1]);
        struct duration_count pivot = values[end - 1];
        size_t larger = first;
        int64_t smaller = 0;
        for (size_t i = first; i < end - 1; i++) {
            if (values[i].ns < pivot.ns) {
                smaller += values[i].count;
                swap(&values[i], &values[larger++]);
            }
        }
        swap(&values[larger], &values[end - 1]);
        if (rank < smaller) {
            end = larger;
        } else if (rank >= smaller + pivot.count) {
            rank -= smaller + pivot.count;
            first = larger + 1;
        } else {
            return pivot.ns;
        }
    }
    return 0;
}

int64_t durations_quantile(struct durations *durations, double fraction)
{
    double rank = fraction * (double)(durations->count - 1), beyond = rank - floor(rank);
    int64_t below = durations_at(durations, (int64_t)rank);
    if (beyond <= 0)
        return below;
    int64_t above = durations_at(durations, (int64_t)rank + 1);
    return below + llround(beyond * (double)(above - below));
}
