#include "analysis/sql/asking.h"

#include <inttypes.h>

#include "analysis/sql/tables.h"
#include "common/base/alloc.h"
#include "common/base/json_text.h"

enum { BATCH_ROWS = 1000, BATCH_BYTES = 4 << 20 };

static int permit_reading(void *context, int action, const char *table, const char *column,
                          const char *schema, const char *view)
{
    (void)context, (void)column, (void)schema, (void)view;
    // SQLite sets up json_each and the like by what it calls an update of the schema.
    bool is_setup = action == SQLITE_UPDATE && strcmp(table, "sqlite_master") == 0;
    bool is_reading = action == SQLITE_READ || action == SQLITE_SELECT || action == SQLITE_FUNCTION ||
                      action == SQLITE_RECURSIVE;
    return is_reading || is_setup ? SQLITE_OK : SQLITE_DENY;
}

static bool prepare(sqlite3 *database, const char *sql, sqlite3_stmt **out, struct error *err)
{
    SCOPED(drop_statement) sqlite3_stmt *second = NULL;
    sqlite3_set_authorizer(database, permit_reading, NULL);
    int status = sqlite3_prepare_v2(database, sql, -1, out, &sql);
    if (status == SQLITE_OK)
        status = sqlite3_prepare_v2(database, sql, -1, &second, NULL);
    if (status != SQLITE_OK && status != SQLITE_AUTH)
        return error_wrong_call(err, "bad SQL: %s; `plait query --help` lists the tables",
                                sqlite3_errmsg(database));
    sqlite3_set_authorizer(database, NULL, NULL);
    return (status == SQLITE_OK && *out && !second && sqlite3_stmt_readonly(*out)) ||
           error_wrong_call(err, "query takes one SELECT; for more, use `plait export --format sqlite`");
}

static void put_value(sqlite3_stmt *statement, int column, struct interner *texts, struct table *out)
{
    SCOPED(drop_vec) buffer number = {0};
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_INTEGER)
        buffer_printf(&number, "%" PRId64, (int64_t)sqlite3_column_int64(statement, column));
    if (type == SQLITE_FLOAT)
        json_add_double(&number, sqlite3_column_double(statement, column));
    if (type == SQLITE_NULL) {
        table_put_absent(out);
    } else if (number.count) {
        table_put_json(out, intern_text(texts, number.at));
    } else if (type == SQLITE_TEXT && strlen((const char *)sqlite3_column_text(statement, column)) ==
                                          (size_t)sqlite3_column_bytes(statement, column)) {
        table_put_text(out, intern_text(texts, (const char *)sqlite3_column_text(statement, column)));
    } else {
        SCOPED(drop_vec) buffer text = {0};
        const unsigned char *bytes = sqlite3_column_blob(statement, column);
        for (int i = 0; i < sqlite3_column_bytes(statement, column); i++)
            buffer_printf(&text, type == SQLITE_BLOB ? "%02x" : bytes[i] ? "%c" : "\\x%02x", bytes[i]);
        table_put_text(out, intern_text(texts, buffer_text(&text)));
    }
}

// A second column of the same name gets a number, or it would hide the first from a reader of JSON.
static void add_column(const char *name, struct interner *texts, struct table *out)
{
    const char *unique = intern_text(texts, name);
    for (size_t i = 0, number = 0; i < out->columns.count;) {
        if (out->columns.at[i].name != unique) {
            i++;
        } else {
            number++;
            SCOPED(drop_memory) char *numbered = alloc_printf("%s:%zu", name, number);
            unique = intern_text(texts, numbered);
            i = 0;
        }
    }
    table_add_column(out, unique, COLUMN_TEXT);
}

static bool step(struct sql_answer *answer, struct error *err)
{
    int status = sqlite3_step(answer->statement);
    answer->has_ended = status != SQLITE_ROW;
    return status == SQLITE_ROW || status == SQLITE_DONE ||
           error_set(err, "the query failed: %s", sqlite3_errmsg(answer->database));
}

// The statement always stands at the first row that is in no batch yet.
bool sql_read_more(struct sql_answer *answer, struct error *err)
{
    struct table *batch = &answer->batch;
    batch->rows.count = batch->cells.count = 0;
    interner_fini(&answer->values);
    answer->values = (struct interner){0};
    for (size_t bytes = 0; !answer->has_ended && batch->rows.count < BATCH_ROWS && bytes < BATCH_BYTES;) {
        table_add_row(batch, 0, 0);
        for (size_t column = 0; column < batch->columns.count; column++) {
            put_value(answer->statement, (int)column, &answer->values, batch);
            const struct cell *cell = &batch->cells.at[batch->cells.count - 1];
            bytes += cell->absent ? 0 : strlen(cell->text);
        }
        if (!step(answer, err))
            return false;
    }
    return true;
}

bool sql_ask(struct selection *selection, const char *sql, struct sql_answer *out, struct error *err)
{
    if (sqlite3_open("", &out->database) != SQLITE_OK) // in memory while it is small, and gone afterwards
        return error_set(err, "cannot make a temporary database");
    if (!sql_tables_create(out->database, err) || !prepare(out->database, sql, &out->statement, err) ||
        !sql_tables_fill(out->database, selection, sql_tables_named_in(sql), err))
        return false;
    for (int column = 0; column < sqlite3_column_count(out->statement); column++)
        add_column(sqlite3_column_name(out->statement, column), &out->names, &out->batch);
    return step(out, err) && sql_read_more(out, err);
}

void sql_answer_fini(struct sql_answer *answer)
{
    table_fini(&answer->batch);
    drop_statement(&answer->statement);
    drop_database(&answer->database);
    interner_fini(&answer->names);
    interner_fini(&answer->values);
}
