// Gives ids to stacks, in the order in which they are first seen. All zeros at first.
//
// Most stacks directly follow their parent, as one more frame of a new sample. Those take four bytes and no
// hashing. When there are very many, all are forgotten, and one that comes again gets another id.
#pragma once
#include <stdbool.h>

#include "common/base/idmap.h"
#include "common/base/vec.h"
#include "store/file/ids.h"

struct recent_node {
    stack_id parent;
    location_id location;
    stack_id id;
};

struct stack_ids {
    uint32_t count, forgotten;
    id_vec next_locations; // by id, less those forgotten: 1 + that of the next stack, if it is a child
    struct idmap others;   // by parent and location
    VEC(struct recent_node) recent; // the last one at each depth
};

// The stack that is `parent` and one more location. It is new if the count has risen.
stack_id stack_ids_find(struct stack_ids *ids, stack_id parent, location_id location);
bool stack_ids_are_many(const struct stack_ids *ids);
// Also frees the memory.
void stack_ids_forget(struct stack_ids *ids);
