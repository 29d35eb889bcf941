// Looks things up in dicts, instances and modules, without calling the interpreter. Any address may be
// invalid, and 0 stands for an object that is missing or cannot be read. Names are ASCII. SIGNAL-SAFE.
#pragma once
#include "common/cpython/objects.h"

// For a dict whose keys are integers. It compares only hashes: an integer below 2**61 - 1 is its own hash.
uint64_t cpython_item_by_number(const struct cpython_objects *objects, uint64_t dict, uint64_t number);

// For a dict whose keys are strings.
uint64_t cpython_item_by_name(const struct cpython_objects *objects, uint64_t dict, const char *name);

// For a key that is any str: its characters take `size` bytes in all, and `width` bytes each. Unlike the
// other look-ups it goes by the hash alone, so a missing key costs only a few reads. From 3.6.
uint64_t cpython_item_by_characters(const struct cpython_objects *objects, uint64_t dict,
                                    const char *characters, size_t size, uint32_t width);

// An attribute of the object itself, as vars() lists them. It finds neither a class attribute nor a slot.
uint64_t cpython_attribute(const struct cpython_objects *objects, uint64_t object, const char *name);

// A module from the interpreter's sys.modules.
uint64_t cpython_module(const struct cpython_objects *objects, uint64_t interpreter, const char *name);
