// A result, which is what plait records, is an SQLite file. This module creates its schema, and opens it with
// the checks that any file needs.
#pragma once
#include <sqlite3.h>

#include "common/base/buffer.h"
#include "common/base/cleanup.h"
#include "common/base/error.h"

enum store_table {
    STORE_META,
    STORE_WARNINGS,
    STORE_PROCESSES,
    STORE_THREADS,
    STORE_FILES,
    STORE_MODULES,
    STORE_FUNCTIONS,
    STORE_LOCATIONS,
    STORE_FRAMES,
    STORE_STACKS,
    STORE_EVENTS,
    STORE_LABELS,
    STORE_CONTEXTS,
    STORE_PAYLOADS,
    STORE_OPEN_RANGES,
    STORE_PAUSES,
    STORE_OBJECTS,
    STORE_OPEN_WAITS,
    STORE_TABLE_COUNT,
};

// Makes an empty file into a result without data.
MUST_USE bool database_create(const char *path, struct error *err);
// The same for a file without a name, which stays open. The caller closes `*out`, also after a failure.
MUST_USE bool database_create_in(int fd, sqlite3 **out, struct error *err);
// These refuse a file that is foreign, cut short or of a newer format. The first is for reading: where locks
// may not hold, it opens a copy of a result that is not finished.
MUST_USE bool database_open(const char *path, sqlite3 **out, struct error *err);
// Never copies, so a read may fail while a commit is under way.
MUST_USE bool database_open_to_peek(const char *path, sqlite3 **out, struct error *err);
MUST_USE bool database_open_to_write(const char *path, sqlite3 **out, struct error *err);
// Whether nothing more will be written: the recording is complete, or this is a snapshot of one.
bool database_is_finished(sqlite3 *database);
// Reads the whole database into memory, and closes the file.
MUST_USE bool database_move_to_memory(sqlite3 *database, struct error *err);
// Whether the file is a result, of any format, and whether complete or not.
bool database_is_result(const char *path);
// Appends the value of a key of `meta` as text. Fails if there is none.
bool database_read_meta(sqlite3 *database, const char *key, buffer *out);
// A statement that adds or replaces one row. NULL on failure.
sqlite3_stmt *database_prepare_put(sqlite3 *database, enum store_table table);
sqlite3_stmt *database_prepare_delete(sqlite3 *database, enum store_table table);
// Sets `err` to the last failure, in plain words, and returns false.
bool database_error(sqlite3 *database, struct error *err);

void drop_database(sqlite3 **database);
void drop_statement(sqlite3_stmt **statement);
