// A table as VTune lays it out, in text or as CSV, and the options that shape one. All zeros is an empty one.
#pragma once
#include "analysis/engine/table.h"
#include "output/vtune/options.h"

#define VTUNE_UNKNOWN "[Unknown]"

enum sheet_type {
    SHEET_GROUP,
    SHEET_TEXT,
    SHEET_SECONDS,
    SHEET_COUNT,
    SHEET_BYTES,
    SHEET_PERCENT,
    SHEET_NUMBER
};
enum { SHEET_WHOLE = 100000000 }; // as a percentage is held

struct sheet {
    struct table table; // an absent cell is blank, and an internal column is not shown
    VEC(enum sheet_type) types;
    id_vec indents; // of the first cell, by a row's id
    struct interner texts;
};

// A text that lives as long as the sheet.
__attribute__((format(printf, 2, 3))) const char *sheet_text(struct sheet *sheet, const char *format, ...);
void sheet_add_column(struct sheet *sheet, const char *title, enum sheet_type type);
// Its cells are then put into `table`. Returns its id.
uint32_t sheet_add_row(struct sheet *sheet, uint32_t parent, uint32_t indent);
void sheet_put_share(struct sheet *sheet, int64_t part, int64_t whole);
void sheet_fini(struct sheet *sheet);

// Applies -sort-desc, -sort-asc, -cumulative-threshold-percent, -limit and -column.
MUST_USE bool sheet_shape(struct sheet *sheet, const struct vtune_call *call, struct error *err);

// With a `delimiter` it is CSV, whose lines begin with `prefix`; else text.
void sheet_write(const struct sheet *sheet, const char *delimiter, const char *prefix, buffer *out);
void sheet_add_value(buffer *out, enum sheet_type type, int64_t number, bool as_csv);
