// Tells what a wait was for, as a person would name it: a Queue, not the fresh lock that its Condition
// made for this one wait. All zeros at first.
#pragma once
#include "record/python_code.h"

struct wait_objects {
    struct idmap by_key;
};

enum wait_kind objects_kind(enum wire_object object);

// The id in the result. `frames` is the wait's Python stack.
uint32_t objects_find(struct wait_objects *objects, struct recording *recording,
                      const struct python_codes *codes, const struct wire_wait *wait,
                      const struct cpython_frame *frames, size_t count);
