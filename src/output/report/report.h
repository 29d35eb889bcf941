// Builds a view (one kind of report, such as hotspots) as a table, and writes it as text, CSV or JSON. The
// table is computed from a selection: the recorded events that the user's filters keep.
#pragma once
#include "analysis/views/views.h"

enum { LIMIT_DEFAULT = -1 };

// What to write, and how.
struct report {
    const struct view *view;
    struct selection *selection;
    struct table *table;
    int64_t limit; // rows; 0 for all, or LIMIT_DEFAULT
    size_t width;  // of the terminal; 0 if lines may be any length
    bool colour;
    bool for_viewer;    // JSON then adds the columns that only the browser viewer needs, and `left_out`
    bool lists_columns; // JSON then also has the names, headings and types of the columns
};

struct format {
    const char *name;
    void (*write)(const struct report *report, buffer *out);
};

extern const struct format formats[];
extern const size_t format_count;

// Builds the view of a selection and appends it to `out`. `report` needs no table.
MUST_USE bool report_write(struct report report, const struct format *format, buffer *out, struct error *err);

void text_write(const struct report *report, buffer *out);
void csv_write(const struct report *report, buffer *out);
void json_write(const struct report *report, buffer *out);
// These write a large table one batch of rows at a time. Together the batches give what csv_write (after its
// header line) or json_write would write.
void csv_write_rows(const struct table *batch, buffer *out);
void json_write_batch(const struct report *report, bool is_first, bool is_last, buffer *out);
// Whether a spreadsheet would run the text as a formula.
bool csv_looks_like_formula(const char *text);
// Appends one cell, quoted if need be, in such a way that a spreadsheet takes it for text.
void csv_add_text(buffer *out, const char *text, const char *delimiter);

// Appends a time as seconds: exactly, and without trailing zeros.
void report_add_seconds(buffer *out, int64_t time_ns);
// Appends a cell that holds a number, as CSV and JSON write it.
void report_add_number(buffer *out, const struct column *column, const struct cell *cell);
