// Turns a position in bytecode into a line number, for each of CPython's three table formats
// (Objects/lnotab_notes.txt and InternalDocs/code_objects.md in its source).
#pragma once
#include <stdbool.h>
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

// The piece of source text that some instructions were compiled from. Columns count bytes of UTF-8 from 0,
// and are negative if they are not known.
struct cpython_span {
    size_t instruction; // the first one, in bytes
    int64_t line, end_line, column, end_column;
    size_t next_instruction, next_entry; // where the following span begins
};

// Moves `span`, which is all zeros at first, on to the next one. Fails after the last, and for the tables of
// versions before 3.11, which have no columns.
bool cpython_next_span(const struct cpython_line_table *table, struct cpython_span *span);
