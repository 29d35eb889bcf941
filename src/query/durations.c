#include "query/durations.h"

#include <math.h>

#include "base/hash.h"

static void swap(int64_t *a, int64_t *b)
{
    int64_t moved = *a;
    *a = *b;
    *b = moved;
}

// Quickselect, in three parts, since many durations are equal.
int64_t durations_at(duration_vec *durations, size_t rank)
{
    int64_t *values = durations->at;
    for (size_t first = 0, end = durations->count; first < end;) {
        int64_t pivot = values[first + hash_word(first, end) % (end - first)];
        size_t smaller = first, larger = end;
        for (size_t i = first; i < larger;) {
            if (values[i] < pivot)
                swap(&values[i++], &values[smaller++]);
            else if (values[i] > pivot)
                swap(&values[i], &values[--larger]);
            else
                i++;
        }
        if (rank < smaller)
            end = smaller;
        else if (rank >= larger)
            first = larger;
        else
            return pivot;
    }
    return 0;
}

int64_t durations_quantile(duration_vec *durations, double fraction)
{
    double place = fraction * (double)(durations->count - 1), beyond = place - floor(place);
    int64_t below = durations_at(durations, (size_t)place);
    return beyond > 0 ? below + llround(beyond * (double)(durations_at(durations, (size_t)place + 1) - below))
                      : below;
}
