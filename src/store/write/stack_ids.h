// Gives ids to stacks, in the order in which they are first seen. A stack is a parent stack and one more
// location, which is a native address or a Python line. All zeros at first.
//
// Most stacks have the id after their parent's, because a new sample adds its frames one by one. Those take
// four bytes and no hashing. When there are very many, all are forgotten, and one that comes again gets
// another id.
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
    // For each id above `forgotten`: 1 + the location of stack id + 1, if that is its child; else 0.
    id_vec next_locations;
    struct idmap others;            // by parent and location
    VEC(struct recent_node) recent; // the last one at each depth
};

// The stack that is `parent` and one more location. It is new if the count has risen.
stack_id stack_ids_find(struct stack_ids *ids, stack_id parent, location_id location);
bool stack_ids_are_many(const struct stack_ids *ids);
// Also frees the memory.
void stack_ids_forget(struct stack_ids *ids);
