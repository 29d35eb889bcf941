// The function symbols of a library, by address. All zeros is an empty table.
#pragma once
#include "common/base/vec.h"
#include "native/symbols/image.h"

struct symbol {
    uint64_t address, size;
    const char *name; // inside the mapped ELF file
    int rank;         // among aliases, the lowest is shown
};

struct symbol_table {
    VEC(struct symbol) symbols;
};

// Takes .symtab and .dynsym. The image must outlive the table.
void symbol_table_add(struct symbol_table *table, const struct image *image);
void symbol_table_sort(struct symbol_table *table);
// A symbol without a size, as in much assembly, reaches as far as the next one, but only if it is
// not before `not_before`. NULL if no symbol covers the address.
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address,
                                       uint64_t not_before);
void symbol_table_fini(struct symbol_table *table);
