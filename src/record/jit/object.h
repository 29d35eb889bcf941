// An ELF file that a JIT compiler has made and loaded, with the addresses that it has in the process. Its
// contents come from the program, and may be anything. Processes share one after a fork.
#pragma once
#include <elfutils/libdw.h>

#include "common/wire/jit.h"
#include "native/symbols/debug_info.h"
#include "native/symbols/symbol_table.h"
#include "record/stacks/library.h"

struct jit_object {
    size_t holders;
    struct image *image;
    code_range_vec code;
    // jit_object_read sets these. `cfi` and `debug_info` may be NULL.
    bool is_read;
    struct symbol_table symbols;
    Dwarf_CFI *cfi;
    struct debug_info *debug_info;
};

// Its sections are where `placed` says, or else where their headers do. NULL unless it is an ELF file of this
// machine. The caller holds the one reference to it.
struct jit_object *jit_object_new(const void *bytes, size_t size, const struct wire_jit_section *placed,
                                  size_t placed_count);
// Most objects are never sampled, so reading the symbols, CFI and DWARF is put off until one is.
void jit_object_read(struct jit_object *object);
// Copies its code, as it was before it was linked. Returns how many bytes it could give.
size_t jit_object_copy_code(const struct jit_object *object, uint64_t address, void *out, size_t size);
// Releases a reference. Accepts NULL.
void drop_jit_object(struct jit_object **object);
