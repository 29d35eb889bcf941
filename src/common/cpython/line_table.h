// Turns a position in bytecode into a line number, for each of CPython's three table formats
// (Objects/lnotab_notes.txt and InternalDocs/code_objects.md in its source).
#pragma once
#include <stddef.h>
#include <stdint.h>

struct cpython_line_table {
    const uint8_t *bytes;
    size_t size;
    int32_t first_line;
    uint32_t minor; // the minor version of Python 3, or 0 for Python 2
};

// `instruction` counts bytes. One that has no line of its own, such as the clean-up after an
// exception, gets that of the nearest instruction before it. Any bytes are safe as a table.
int32_t cpython_line_at(const struct cpython_line_table *table, int32_t instruction);
