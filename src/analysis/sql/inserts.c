#include "analysis/sql/inserts.h"

#include "common/base/text.h"

void inserts_begin(struct inserts *inserts, sqlite3 *database, const char *table)
{
    SCOPED(drop_vec) buffer sql = {0};
    SCOPED(drop_statement) sqlite3_stmt *all = NULL;
    buffer_printf(&sql, "SELECT * FROM %s", table);
    sqlite3_prepare_v2(database, sql.at, -1, &all, NULL);
    sql.count = 0;
    buffer_printf(&sql, "INSERT INTO %s VALUES (?", table);
    for (int i = 1; i < sqlite3_column_count(all); i++)
        buffer_add_text(&sql, ", ?");
    buffer_add_text(&sql, ")");
    inserts->status = sqlite3_prepare_v2(database, sql.at, -1, &inserts->statement, NULL);
}

// Moves to the next column, and inserts the row after its last.
static void advance(struct inserts *inserts)
{
    inserts->column++;
    if (inserts->column < sqlite3_bind_parameter_count(inserts->statement))
        return;
    inserts->column = 0;
    if (inserts->statement && !inserts->status) {
        sqlite3_step(inserts->statement);
        inserts->status = sqlite3_reset(inserts->statement);
    }
}

void inserts_null(struct inserts *inserts)
{
    if (inserts->statement)
        sqlite3_bind_null(inserts->statement, inserts->column + 1);
    advance(inserts);
}

void inserts_number(struct inserts *inserts, int64_t number)
{
    if (inserts->statement)
        sqlite3_bind_int64(inserts->statement, inserts->column + 1, number);
    advance(inserts);
}

void inserts_real(struct inserts *inserts, double number)
{
    if (inserts->statement)
        sqlite3_bind_double(inserts->statement, inserts->column + 1, number);
    advance(inserts);
}

void inserts_text(struct inserts *inserts, const char *text)
{
    if (!text || !inserts->statement) {
        inserts_null(inserts);
        return;
    }
    SCOPED(drop_vec) buffer valid = {0};
    text_add_valid(&valid, text);
    sqlite3_bind_text(inserts->statement, inserts->column + 1, buffer_text(&valid), -1, SQLITE_TRANSIENT);
    advance(inserts);
}

void inserts_json_payload(struct inserts *inserts, struct result *result, int64_t type, int64_t payload)
{
    SCOPED(drop_vec) buffer json = {0};
    if (inserts->statement && type == PAYLOAD_JSON)
        result_add_payload(result, PAYLOAD_JSON, payload, &json);
    inserts_text(inserts, json.at);
}
