// Reads what is in no dict: the members that `__slots__` makes, a frame's local variables, and floats. Any
// address may be invalid, and 0 stands for an object that is missing or cannot be read. From 3.7.
// SIGNAL-SAFE.
#pragma once
#include "common/cpython/objects.h"

// The offset of a member in the instances of a type; 0 if neither it nor its bases have one of that name,
// which is shorter than 32.
uint64_t cpython_member_offset(const struct cpython_objects *objects, uint64_t type, const char *name);

// The object at such an offset.
static inline uint64_t cpython_member(const struct cpython_objects *objects, uint64_t object, uint64_t offset)
{
    return offset ? cpython_field(objects, object, offset) : 0;
}

// Variables count from the first parameter, in the order of co_varnames.
uint64_t cpython_local(const struct cpython_objects *objects, uint64_t frame, size_t index);

// Fails for any object but a float.
bool cpython_read_float(const struct cpython_objects *objects, uint64_t object, double *out);
