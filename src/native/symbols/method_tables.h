// Finds the tables in which a Python 3 interpreter or extension lists the C functions of its modules and of
// their types. They are known by their shapes, which are part of the C API, so no symbols are needed.
#pragma once
#include "native/symbols/data_words.h"

// One function in such a table. The texts are constants, or lie in the mapped ELF file.
struct table_entry {
    const uint64_t *word; // in the data; it holds the function's address
    const char *owner;    // "_pickle", or for a type "_pickle.Pickler"
    const char *name;     // "dumps"
};
typedef VEC(struct table_entry) table_entry_vec;

// For an interpreter. Leaves out types whose names have no module in them, such as `dict`.
void method_tables_find(const struct data_words *data, table_entry_vec *out);
// For an extension module. Also takes methods that no module or type points to, which is how Cython defines
// functions. Only a type's entries have an owner; it is NULL in the others. A function may be found twice.
void method_tables_find_in_extension(const struct data_words *data, table_entry_vec *out);
