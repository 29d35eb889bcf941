#include "record/jit/regions.h"

#include "common/base/alloc.h"

static void region_fini(struct jit_region *region)
{
    vec_each (function, &region->functions) {
        free(function->name);
        free(function->module);
        free(function->file);
        vec_fini(&function->lines);
    }
    vec_fini(&region->functions);
    idmap_fini(&region->locations);
    drop_jit_object(&region->object);
}

// The index of the first region that ends after the address.
static size_t first_after(const struct jit_regions *regions, uint64_t address)
{
    size_t low = 0, high = regions->sorted.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (regions->sorted.at[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct jit_region *jit_regions_find(const struct jit_regions *regions, uint64_t address)
{
    size_t index = first_after(regions, address);
    return index < regions->sorted.count && regions->sorted.at[index].start <= address
               ? &regions->sorted.at[index]
               : NULL;
}

static struct jit_region *insert(struct jit_regions *regions, uint64_t start, uint64_t end)
{
    size_t first = first_after(regions, start), kept = first, count = regions->sorted.count;
    for (; kept < count && regions->sorted.at[kept].start < end; kept++)
        region_fini(&regions->sorted.at[kept]);
    vec_reserve(&regions->sorted, count + 1);
    struct jit_region *all = regions->sorted.at;
    memmove(all + first + 1, all + kept, (count - kept) * sizeof *all);
    regions->sorted.count = first + 1 + count - kept;
    all[first] = (struct jit_region){.start = start, .end = end};
    return &all[first];
}

// Keeps the inlined functions sorted by length, so that the innermost, which is the shortest, comes last.
static void add_copy(struct jit_region *region, const struct jit_function *function)
{
    struct jit_function copy = {function->start,
                                function->end,
                                alloc_text(function->name),
                                alloc_text(function->module),
                                alloc_text(function->file),
                                {0}};
    vec_each (line, &function->lines)
        vec_push(&copy.lines, *line);
    vec_push(&region->functions, copy);
    for (struct jit_function *place = region->functions.at + region->functions.count - 1;
         place > region->functions.at + 1 && place[-1].end - place[-1].start < copy.end - copy.start;
         place--) {
        place[0] = place[-1];
        place[-1] = copy;
    }
}

void jit_regions_add_function(struct jit_regions *regions, const struct jit_function *function,
                              bool is_inlined)
{
    if (function->start >= function->end)
        return;
    struct jit_region *region = is_inlined ? jit_regions_find(regions, function->start) : NULL;
    if (!region || !region->functions.count)
        region = insert(regions, function->start, function->end);
    idmap_fini(&region->locations);
    add_copy(region, function);
}

static struct jit_object *hold(struct jit_object *object)
{
    if (object)
        object->holders++;
    return object;
}

static void sweep_objects(struct jit_regions *regions)
{
    size_t kept = 0;
    vec_each (object, &regions->objects) {
        if ((*object)->holders > 1)
            regions->objects.at[kept++] = *object;
        else
            drop_jit_object(object);
    }
    regions->objects_after_sweep = regions->objects.count = kept;
}

void jit_regions_add_object(struct jit_regions *regions, struct jit_object *object)
{
    vec_each (range, &object->code)
        insert(regions, range->start, range->end)->object = hold(object);
    vec_push(&regions->objects, hold(object));
    if (regions->objects.count > 2 * regions->objects_after_sweep)
        sweep_objects(regions);
}

void jit_regions_add_library(struct jit_regions *regions, uint64_t start, uint64_t end,
                             struct library *library)
{
    if (start < end)
        insert(regions, start, end)->library = library;
}

void jit_regions_copy(struct jit_regions *to, const struct jit_regions *from)
{
    vec_each (region, &from->sorted) {
        struct jit_region *copy = insert(to, region->start, region->end);
        copy->object = hold(region->object);
        copy->library = region->library;
        vec_each (function, &region->functions)
            add_copy(copy, function);
    }
    vec_each (object, &from->objects)
        vec_push(&to->objects, hold(*object));
}

void jit_regions_fini(struct jit_regions *regions)
{
    vec_each (region, &regions->sorted)
        region_fini(region);
    vec_each (object, &regions->objects)
        drop_jit_object(object);
    vec_fini(&regions->sorted);
    vec_fini(&regions->objects);
}
