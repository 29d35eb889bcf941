#include "analysis/measures/durations.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/hash.h"

enum { FEW = 16 };

uint32_t durations_find(struct durations *durations, int64_t ns)
{
    size_t known = durations->distinct.count,
           place = known > FEW ? idmap_get(&durations->places, (uint64_t)ns) : 0;
    for (size_t i = 0; i < known && known <= FEW; i++)
        place = durations->distinct.at[i].ns == ns ? i + 1 : place;
    if (!place) {
        vec_push(&durations->distinct, {ns, 0});
        place = known + 1;
        for (size_t i = durations->places.count; i < place && place > FEW; i++)
            idmap_put(&durations->places, (uint64_t)durations->distinct.at[i].ns, (uint32_t)i + 1);
    }
    if (!durations->short_places && durations->count > 4 * DURATIONS_SHORT_NS)
        durations->short_places = alloc_zeroed(DURATIONS_SHORT_NS, sizeof *durations->short_places);
    if (durations->short_places && (uint64_t)ns < DURATIONS_SHORT_NS)
        durations->short_places[ns] = (uint32_t)place;
    return (uint32_t)place;
}

void durations_fini(struct durations *durations)
{
    vec_fini(&durations->distinct);
    idmap_fini(&durations->places);
    free(MOVE(durations->short_places));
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
    double place = fraction * (double)(durations->count - 1), beyond = place - floor(place);
    int64_t below = durations_at(durations, (int64_t)place);
    return beyond > 0
               ? below + llround(beyond * (double)(durations_at(durations, (int64_t)place + 1) - below))
               : below;
}
