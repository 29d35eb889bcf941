// Writes a result, which is an SQLite file, while it is recorded. Callers only queue rows. A thread of its
// own commits them twice a second, and tries again after a failure. A caller waits for the disk only if very
// many rows are queued. What was queued first is committed no later. Any thread may call, unless a comment
// says otherwise.
#pragma once
#include <stddef.h>

#include "common/base/numbers.h"
#include "store/file/model.h"
#include "store/retention/sweeping.h"

struct store_value {
    enum { VALUE_NULL, VALUE_INTEGER, VALUE_TEXT, VALUE_COMPRESSED_TEXT, VALUE_BLOB } type;
    int64_t integer; // for a blob, its size
    const char *bytes;
};

#define STORE_INTEGER(value) ((struct store_value){VALUE_INTEGER, (int64_t)(value), NULL})
#define STORE_INTEGER_IF(condition, value) \
    ((struct store_value){(condition) ? VALUE_INTEGER : VALUE_NULL, (int64_t)(value), NULL})
// A NULL text is stored as NULL.
#define STORE_TEXT(text) ((struct store_value){VALUE_TEXT, 0, (text)})
#define STORE_COMPRESSED_TEXT(text) ((struct store_value){VALUE_COMPRESSED_TEXT, 0, (text)})

// Adds a row, or replaces the one with the same key. Takes a value for each column, and copies them.
#define store_put(writer, table, ...) \
    ({ \
        const struct store_value values_[] = {__VA_ARGS__}; \
        store_put_values(writer, table, values_, COUNT_OF(values_)); \
    })

#define store_delete(writer, table, id) store_put(writer, table, STORE_INTEGER(id))

struct store_writer;

// `path` was made by database_create. Events older than `keep_ns` are discarded, unless that is 0.
MUST_USE bool store_writer_open(const char *path, int64_t keep_ns, struct store_writer **out,
                                struct error *err);
// The same for an empty file without a name, which must stay open until the writer is closed.
MUST_USE bool store_writer_create_in(int fd, struct store_writer **out, struct error *err);
// Secrets such as passwords are masked in every text before it reaches the file, unless this is called before
// the first row.
void store_writer_keep_secrets(struct store_writer *writer);
// Commits what is left, and frees the writer. Fails if anything was not written.
MUST_USE bool store_writer_close(struct store_writer *writer, struct error *err);
// Asks for a commit of all that has been queued, and returns a ticket by which to ask about it.
uint64_t store_writer_request_commit(struct store_writer *writer);
bool store_writer_has_committed(struct store_writer *writer, uint64_t ticket);
// The size of the file, plus the large chunks of events that are queued for it.
int64_t store_writer_size(struct store_writer *writer);
// True once so much has piled up behind failing writes that nothing more is taken.
bool store_writer_gave_up(struct store_writer *writer);
// Makes the writer give up for another reason, whose text must be a literal.
void store_writer_give_up(struct store_writer *writer, const char *because);

void store_put_values(struct store_writer *writer, enum store_table table, const struct store_value *values,
                      size_t count);
// `rows` are `count` structs of that kind of event. Many at once are packed by the caller's thread.
void store_put_events(struct store_writer *writer, enum event_kind kind, const void *rows, size_t count);

// The id of the stack of these locations (native addresses or Python lines), listed from the leaf. One that
// has been forgotten, as happens when there are very many, gets another. These four are for one thread only.
stack_id store_intern_stack(struct store_writer *writer, const location_id *locations, size_t count);
// The same for a stack that is `parent` and one more location.
stack_id store_intern_node(struct store_writer *writer, stack_id parent, location_id location);
uint32_t store_stack_count(const struct store_writer *writer);
void store_forget_stacks(struct store_writer *writer);

// For --keep-last: lets the writer delete the old stacks, NVTX labels and lists of open ranges ("contexts")
// that no event uses. Empties `retired`.
void store_retire(struct store_writer *writer, struct retired *retired);
// For --keep-last: lets the writer delete the text of this file once no stack has used it for long. Call this
// before putting its row.
void store_let_text_expire(struct store_writer *writer, file_id file);
