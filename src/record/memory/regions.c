#include "record/memory/regions.h"

#include <string.h>

#include "common/base/numbers.h"

size_t regions_first_ending_after(const region_vec *regions, uint64_t address)
{
    size_t low = 0;
    for (size_t high = regions->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (regions->at[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void regions_add(region_vec *regions, struct region region)
{
    size_t index = regions_first_ending_after(regions, region.start);
    vec_push(regions, region);
    memmove(regions->at + index + 1, regions->at + index, (regions->count - 1 - index) * sizeof region);
    regions->at[index] = region;
}

struct region *regions_at(const region_vec *regions, uint64_t start)
{
    size_t index = regions_first_ending_after(regions, start);
    return index < regions->count && regions->at[index].start == start ? &regions->at[index] : NULL;
}

const struct region *regions_holding(const region_vec *regions, uint64_t address)
{
    size_t index = regions_first_ending_after(regions, address);
    return index < regions->count && regions->at[index].start <= address ? &regions->at[index] : NULL;
}

// It is not known where the untouched pages lie, so each part gets its share of them.
static struct region part_between(struct region whole, uint64_t start, uint64_t end)
{
    int64_t size = (int64_t)(whole.end - whole.start);
    struct region part = whole;
    part.start = start;
    part.end = end;
    part.untouched = part_of(whole.untouched, (int64_t)(end - whole.start), size) -
                     part_of(whole.untouched, (int64_t)(start - whole.start), size);
    return part;
}

bool regions_cut(region_vec *regions, uint64_t start, uint64_t end, struct region_cut *out)
{
    size_t index = regions_first_ending_after(regions, start);
    if (index == regions->count || regions->at[index].start >= end || start >= end)
        return false;
    struct region whole = regions->at[index];
    memmove(regions->at + index, regions->at + index + 1, (--regions->count - index) * sizeof whole);
    *out = (struct region_cut){part_between(whole, MAX(start, whole.start), MIN(end, whole.end)),
                               (whole.start < start) + (whole.end > end)};
    if (whole.start < start)
        regions_add(regions, part_between(whole, whole.start, start));
    if (whole.end > end)
        regions_add(regions, part_between(whole, end, whole.end));
    return true;
}
