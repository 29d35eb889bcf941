// Finds out about dynamic code: code that was compiled from a string or unpickled, so that its name and its
// file name say too little. The answers lie in other objects, which this reads without calling the
// interpreter, and always as memory that another thread may free. From Python 3.6. SIGNAL-SAFE.
#pragma once
#include "common/cpython/code.h"
#include "common/cpython/objects.h"

// The file name that cloudpickle gives to the functions that it sends by value.
#define CPYTHON_PICKLED_FILE "<dynamic-code>"

// The items of a list or a tuple.
struct cpython_items {
    uint64_t address, count;
};

// The first three are addresses of str objects. What is not found is 0.
struct cpython_dynamic_code {
    uint64_t class_name, class_module; // of the class that dataclasses or attrs made this method for
    uint64_t module_file;              // for a pickled function: __file__ in its globals
    struct cpython_items lines;        // what linecache has now under the code's file name
    uint64_t file_hash;                // of that name
    bool lacks_class;                  // it looks like a generated method, but its class was not found
};

// Reads little more than the file name if that is of installed code.
void cpython_find_dynamic_code(const struct cpython_objects *objects, const struct cpython_code *code,
                               const struct cpython_code_contents *contents,
                               struct cpython_dynamic_code *out);

// No items for any other object.
struct cpython_items cpython_items_of(const struct cpython_objects *objects, uint64_t list_or_tuple);

// The absolute value of a float, or of an int below 2**30. Fails for any other object.
bool cpython_read_magnitude(const struct cpython_objects *objects, uint64_t object, double *out);
