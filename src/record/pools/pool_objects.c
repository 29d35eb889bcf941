#include "record/pools/pool_objects.h"

#include "common/base/numbers.h"

enum { MOST_OBJECTS = 4096 };

static void add_segments(struct pool_objects *objects, const struct image *image, uint64_t bias)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        uint64_t start = bias + segment->p_vaddr;
        objects->static_start = objects->static_end ? MIN(objects->static_start, start) : start;
        objects->static_end = MAX(objects->static_end, start + segment->p_memsz);
    }
}

void pool_objects_find_static(struct pool_objects *objects, const struct address_space *space,
                              const struct library *library)
{
    vec_each (mapping, &space->mappings) {
        if (mapping->library == library && library->named.image) {
            add_segments(objects, library->named.image, mapping->bias);
            return;
        }
    }
}

void pool_objects_add(struct pool_objects *objects, uint64_t address)
{
    if (objects->used.count >= MOST_OBJECTS)
        idmap_fini(&objects->used);
    idmap_put(&objects->used, address, true);
}

bool pool_objects_has(const struct pool_objects *objects, uint64_t address)
{
    bool is_static = address >= objects->static_start && address < objects->static_end;
    return is_static || idmap_get(&objects->used, address);
}

void pool_objects_fini(struct pool_objects *objects)
{
    idmap_fini(&objects->used);
}
