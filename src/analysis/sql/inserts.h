// Inserts rows into one SQL table, a value at a time in the order of its columns. The last value sends the
// row.
#pragma once
#include "store/read/result.h"

// Without a statement it takes values and does nothing.
struct inserts {
    sqlite3_stmt *statement;
    int column;
    int status; // of the first failure
};

void inserts_begin(struct inserts *inserts, sqlite3 *database, const char *table);
void inserts_null(struct inserts *inserts);
void inserts_number(struct inserts *inserts, int64_t number);
void inserts_real(struct inserts *inserts, double number);
// Takes NULL too. Bytes that are not UTF-8 become \xNN.
void inserts_text(struct inserts *inserts, const char *text);
// Inserts a payload (the value attached to an NVTX range) if it is JSON, or else NULL.
void inserts_json_payload(struct inserts *inserts, struct result *result, int64_t type, int64_t payload);

static inline void inserts_number_if(struct inserts *inserts, bool is_there, int64_t number)
{
    if (is_there)
        inserts_number(inserts, number);
    else
        inserts_null(inserts);
}

static inline void inserts_seconds(struct inserts *inserts, int64_t time_ns)
{
    inserts_real(inserts, (double)time_ns / 1e9);
}
