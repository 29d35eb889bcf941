// Tells which semaphores, condition variables and the like belong to a pool: those in its library's static
// data, and those that its workers have used from the library's own code. A function that ends in a wait or a
// release (a tail call) has no frame on the stack by then, and only the object says whose it is.
#pragma once
#include "record/stacks/address_space.h"

// All zeros at first.
struct pool_objects {
    uint64_t static_start, static_end;
    struct idmap used;
};

void pool_objects_find_static(struct pool_objects *objects, const struct address_space *space,
                              const struct library *library);
void pool_objects_add(struct pool_objects *objects, uint64_t address);
bool pool_objects_has(const struct pool_objects *objects, uint64_t address);
void pool_objects_fini(struct pool_objects *objects);
