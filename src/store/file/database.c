#include "store/file/database.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "store/file/by_descriptor.h"
#include "store/file/model.h"
#include "store/file/scratch.h"
#include "store/file/sharing.h"

enum { BUSY_TIMEOUT_MS = 10000 };
enum { PAGE_SIZE_AT = 16, USER_VERSION_AT = 60, APPLICATION_ID_AT = 68 }; // in SQLite's header

static const struct {
    const char *name, *definition;
    int columns;
} tables[STORE_TABLE_COUNT] = {
    [STORE_META] = {"meta", "(key TEXT PRIMARY KEY, value) WITHOUT ROWID", 2},
    [STORE_WARNINGS] = {"warnings", "(id INTEGER PRIMARY KEY, code, message)", 3},
    [STORE_PROCESSES] = {"processes",
                         "(id INTEGER PRIMARY KEY, pid, parent_pid, replaces, name, command, host, rank, "
                         "python, start_ns, end_ns, rank_source, pid_space)",
                         13},
    [STORE_THREADS] = {"threads", "(id INTEGER PRIMARY KEY, process, tid, name, start_ns, end_ns)", 6},
    [STORE_FILES] = {"files", "(id INTEGER PRIMARY KEY, path, text)", 3},
    [STORE_MODULES] = {"modules", "(id INTEGER PRIMARY KEY, path, build_id)", 3},
    [STORE_FUNCTIONS] = {"functions",
                         "(id INTEGER PRIMARY KEY, name, module, file, line, kind, origin, package)", 8},
    [STORE_LOCATIONS] = {"locations", "(id INTEGER PRIMARY KEY, module, address, arithmetic)", 4},
    [STORE_FRAMES] = {"frames",
                      "(location, depth, function, file, line, PRIMARY KEY (location, depth)) WITHOUT ROWID",
                      5},
    [STORE_STACKS] = {"stacks", "(first INTEGER PRIMARY KEY, count, data)", 3},
    [STORE_EVENTS] = {"events", "(id INTEGER PRIMARY KEY, kind, start_ns, end_ns, count, total, data)", 7},
    [STORE_LABELS] = {"labels", "(id INTEGER PRIMARY KEY, domain, name, category, color, unit)", 6},
    [STORE_CONTEXTS] = {"contexts", "(id INTEGER PRIMARY KEY, parent, label, owner)", 4},
    [STORE_PAYLOADS] = {"payloads", "(id INTEGER PRIMARY KEY, json)", 2},
    [STORE_OPEN_RANGES] = {"open_ranges", "(id INTEGER PRIMARY KEY, count, data)", 3},
    [STORE_PAUSES] = {"pauses", "(start_ns INTEGER PRIMARY KEY, end_ns)", 2},
    [STORE_OBJECTS] = {"objects", "(id INTEGER PRIMARY KEY, type, name)", 3},
    [STORE_OPEN_WAITS] = {"open_waits", "(id INTEGER PRIMARY KEY, count, data)", 3},
};

void drop_database(sqlite3 **database)
{
    sqlite3_close_v2(*database);
}

void drop_statement(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

bool database_error(sqlite3 *database, struct error *err)
{
    int code = sqlite3_errcode(database) & 0xff, system = sqlite3_system_errno(database);
    if (code == SQLITE_FULL)
        return error_set(err, "%s", strerror(ENOSPC));
    if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && system)
        return error_set(err, "%s", strerror(system));
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return error_set(err, "the file is truncated or damaged");
    return error_set(err, "%s", sqlite3_errmsg(database));
}

// A result may come from anyone, so nothing in it may run.
static void distrust_contents(sqlite3 *database)
{
    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
}

static bool connect_to(const char *path, int access, bool locks, sqlite3 **out, struct error *err)
{
    // SQLite gives some bare names, such as ":memory:" and "file:x", meanings of its own.
    SCOPED(drop_memory) char *plain = alloc_printf("%s%s", *path == '/' ? "" : "./", path);
    if (sqlite3_open_v2(plain, out, access | SQLITE_OPEN_NOMUTEX, locks ? NULL : "unix-none") != SQLITE_OK)
        return database_error(*out, err);
    sqlite3_busy_timeout(*out, BUSY_TIMEOUT_MS);
    distrust_contents(*out);
    return true;
}

static bool create_tables(sqlite3 *database, struct error *err)
{
    SCOPED(drop_vec) buffer sql = {0};
    buffer_printf(&sql,
                  "PRAGMA page_size = 2048; BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d;",
                  STORE_APPLICATION_ID, STORE_FORMAT);
    for (int table = 0; table < STORE_TABLE_COUNT; table++)
        buffer_printf(&sql, "CREATE TABLE %s %s;", tables[table].name, tables[table].definition);
    buffer_add_text(&sql, "COMMIT");
    return sqlite3_exec(database, sql.at, NULL, NULL, NULL) == SQLITE_OK || database_error(database, err);
}

bool database_create(const char *path, struct error *err)
{
    SCOPED(drop_database) sqlite3 *database = NULL;
    if (!connect_to(path, SQLITE_OPEN_READWRITE, false, &database, err))
        return false;
    // No lock is held here, so a reader would take a journal on disk for a killed writer's, and roll it back.
    // SQLite's defensive mode ignores journal_mode = OFF.
    sqlite3_exec(database, "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY", NULL, NULL, NULL);
    return create_tables(database, err);
}

bool database_create_in(int fd, sqlite3 **out, struct error *err)
{
    if (!database_open_by_descriptor(fd, out, err))
        return false;
    distrust_contents(*out);
    return create_tables(*out, err);
}

static uint32_t big_endian(const unsigned char *bytes)
{
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

bool database_is_result(const char *path)
{
    unsigned char id[4];
    SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd >= 0 && pread(fd, id, sizeof id, APPLICATION_ID_AT) == sizeof id &&
           big_endian(id) == STORE_APPLICATION_ID;
}

// Done here, so that SQLite never opens, and perhaps repairs, somebody else's file.
static bool check_header(const char *path, struct error *err)
{
    static const char magic[] = "SQLite format 3";
    unsigned char header[100];
    struct stat status;
    SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_set(err, "%s", strerror(errno));
    if (!S_ISREG(status.st_mode))
        return error_set(err, S_ISDIR(status.st_mode) ? "it is a directory" : "it is not a regular file");
    ssize_t size = read(fd, header, sizeof header);
    if (size <= 0)
        return error_set(err, "%s", size ? strerror(errno) : "the file is empty");
    bool is_sqlite = memcmp(header, magic, (size_t)size < sizeof magic ? (size_t)size : sizeof magic) == 0;
    if (is_sqlite && size < (ssize_t)sizeof header)
        return error_set(err, "the file is truncated");
    if (!is_sqlite || big_endian(header + APPLICATION_ID_AT) != STORE_APPLICATION_ID)
        return error_set(err, "it is not a plait result");
    uint32_t format = big_endian(header + USER_VERSION_AT);
    uint32_t page_size = big_endian(header + PAGE_SIZE_AT) >> 16;
    if (format > STORE_FORMAT)
        return error_set(err, "it has the newer format %u, and this plait reads up to %d; upgrade plait",
                         format, STORE_FORMAT);
    // SQLite notices missing pages, but takes the missing end of the last one for zeros.
    if (page_size && status.st_size % page_size && !sharing_has_journal(path))
        return error_set(err, "the file is truncated");
    return true;
}

static bool check_and_connect(const char *path, int access, bool locks, sqlite3 **out, struct error *err)
{
    SCOPED(drop_database) sqlite3 *database = NULL;
    if (!check_header(path, err) || !connect_to(path, access, locks, &database, err))
        return false;
    *out = MOVE(database);
    return true;
}

bool database_open_to_write(const char *path, sqlite3 **out, struct error *err)
{
    return check_and_connect(path, SQLITE_OPEN_READWRITE, sharing_of(path) != SHARING_UNLOCKED, out, err);
}

// Where locks hold, a journal that nobody has locked is a killed writer's, and the reader rolls it back.
static bool open_in_place(const char *path, bool locks, sqlite3 **out, struct error *err)
{
    return check_and_connect(path, locks ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY, locks, out, err);
}

bool database_open_to_peek(const char *path, sqlite3 **out, struct error *err)
{
    return open_in_place(path, sharing_of(path) == SHARING_LOCKED, out, err);
}

// SQLite rolls back a killed writer's journal when it first reads the database.
static int begin_reading(sqlite3 *database)
{
    return sqlite3_exec(database, "SELECT count(*) FROM meta", NULL, NULL, NULL) & 0xff;
}

// The copy lasts as long as it is open.
static bool open_copy(const char *path, sqlite3 **out, struct error *err)
{
    SCOPED(drop_scratch) char *copy = NULL;
    SCOPED(drop_database) sqlite3 *database = NULL;
    if (!scratch_make(&copy, err) || !sharing_copy(path, copy, err) ||
        !connect_to(copy, SQLITE_OPEN_READWRITE, false, &database, err))
        return false;
    if (begin_reading(database) != SQLITE_OK)
        return database_error(database, err);
    *out = MOVE(database);
    return true;
}

bool database_is_finished(sqlite3 *database)
{
    SCOPED(drop_vec) buffer value = {0};
    return database_read_meta(database, "complete", &value) ||
           database_read_meta(database, "snapshot", &value);
}

// A finished file no longer changes, so SQLite is told not to check for changes before each chunk. Its cache
// is dropped first, since it may hold pages that were read in the middle of the last commit.
static bool settle_if_finished(sqlite3 *database, const char *path)
{
    return database_is_finished(database) && !sharing_has_journal(path) &&
           !sqlite3_db_release_memory(database) &&
           !sqlite3_exec(database, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL);
}

static bool can_roll_back(sqlite3 *database, const char *path)
{
    int status = sharing_has_journal(path) ? begin_reading(database) : SQLITE_OK;
    return status != SQLITE_READONLY && status != SQLITE_CANTOPEN && status != SQLITE_IOERR;
}

bool database_open(const char *path, sqlite3 **out, struct error *err)
{
    SCOPED(drop_database) sqlite3 *database = NULL;
    if (!open_in_place(path, false, &database, err))
        return false;
    if (!settle_if_finished(database, path)) {
        sqlite3_close_v2(MOVE(database));
        if (sharing_of(path) == SHARING_LOCKED && !open_in_place(path, true, &database, err))
            return false;
        if (!database || !can_roll_back(database, path))
            return open_copy(path, out, err);
    }
    *out = MOVE(database);
    return true;
}

bool database_move_to_memory(sqlite3 *database, struct error *err)
{
    // The transaction keeps a running recording from committing in between.
    sqlite3_int64 size = 0;
    bool is_locked =
        sqlite3_exec(database, "BEGIN; SELECT count(*) FROM meta", NULL, NULL, NULL) == SQLITE_OK;
    unsigned char *bytes = is_locked ? sqlite3_serialize(database, "main", &size, 0) : NULL;
    if (!bytes)
        return database_error(database, err);
    sqlite3_exec(database, "COMMIT", NULL, NULL, NULL);
    return sqlite3_deserialize(database, "main", bytes, size, size, SQLITE_DESERIALIZE_FREEONCLOSE) ==
               SQLITE_OK ||
           database_error(database, err);
}

bool database_read_meta(sqlite3 *database, const char *key, buffer *out)
{
    SCOPED(drop_statement) sqlite3_stmt *row = NULL;
    if (sqlite3_prepare_v2(database, "SELECT value FROM meta WHERE key = ? AND value NOT NULL", -1, &row,
                           NULL) != SQLITE_OK ||
        sqlite3_bind_text(row, 1, key, -1, SQLITE_STATIC) != SQLITE_OK || sqlite3_step(row) != SQLITE_ROW)
        return false;
    const unsigned char *value = sqlite3_column_text(row, 0);
    buffer_add_text(out, value ? (const char *)value : "");
    return true;
}

sqlite3_stmt *database_prepare_put(sqlite3 *database, enum store_table table)
{
    SCOPED(drop_vec) buffer sql = {0};
    buffer_printf(&sql, "INSERT OR REPLACE INTO %s VALUES (?", tables[table].name);
    for (int column = 1; column < tables[table].columns; column++)
        buffer_add_text(&sql, ", ?");
    buffer_add_text(&sql, ")");
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(database, sql.at, -1, &statement, NULL);
    return statement;
}

sqlite3_stmt *database_prepare_delete(sqlite3 *database, enum store_table table)
{
    SCOPED(drop_memory) char *sql = alloc_printf("DELETE FROM %s WHERE id = ?", tables[table].name);
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(database, sql, -1, &statement, NULL);
    return statement;
}
