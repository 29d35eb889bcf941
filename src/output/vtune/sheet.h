// A sheet is a table as VTune lays it out, in text or as CSV. All zeros is an empty one.
#pragma once
#include "analysis/engine/table.h"
#include "output/vtune/options.h"

#define VTUNE_UNKNOWN "[Unknown]"

enum sheet_type {
    SHEET_GROUP, // a text that names the row, which -column never hides
    SHEET_TEXT,
    SHEET_SECONDS,
    SHEET_COUNT,
    SHEET_BYTES,
    SHEET_PERCENT,
    SHEET_NUMBER // a line number or a time bin's index, which -column never hides
};
enum { SHEET_WHOLE = 100000000 }; // the number that a cell of SHEET_PERCENT holds for 100%

struct sheet {
    struct table table; // an absent cell is blank, and an internal column is not shown
    VEC(enum sheet_type) types;
    id_vec indents; // of the first cell, by a row's id
    struct interner texts;
};

// A text that lives as long as the sheet.
__attribute__((format(printf, 2, 3))) const char *sheet_text(struct sheet *sheet, const char *format, ...);
void sheet_add_column(struct sheet *sheet, const char *title, enum sheet_type type);
// Begins a row, whose cells are then put into `table`. Returns the row's id.
uint32_t sheet_add_row(struct sheet *sheet, uint32_t parent, uint32_t indent);
void sheet_put_share(struct sheet *sheet, int64_t part, int64_t whole);
void sheet_fini(struct sheet *sheet);

// Applies -sort-desc, -sort-asc, -cumulative-threshold-percent, -limit and -column.
MUST_USE bool sheet_shape(struct sheet *sheet, const struct vtune_call *call, struct error *err);

// With a `delimiter` it is CSV, whose lines begin with `prefix`; else text.
void sheet_write(const struct sheet *sheet, const char *delimiter, const char *prefix, buffer *out);
// Appends a number as a cell of that type shows it.
void sheet_add_value(buffer *out, enum sheet_type type, int64_t number, bool as_csv);
