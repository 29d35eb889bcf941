#include "store/merge/parts.h"

#include <inttypes.h>

#include "common/base/alloc.h"
#include "common/base/hash.h"

#define LARGEST_NUMBER (INT64_C(1) << 61)

static int64_t number_of(sqlite3 *database, const char *key, int64_t otherwise)
{
    SCOPED(drop_vec) buffer text = {0};
    return database_read_meta(database, key, &text)
               ? MAX(MIN(strtoll(text.at, NULL, 10), LARGEST_NUMBER), RESULT_ABSENT)
               : otherwise;
}

static const char *text_of(struct parts *parts, sqlite3 *database, const char *key)
{
    SCOPED(drop_vec) buffer text = {0};
    return intern_text(&parts->texts, database_read_meta(database, key, &text) ? text.at : "");
}

static bool check_is_new(const struct parts *parts, const struct part *part, struct error *err)
{
    SCOPED(drop_memory) char *words = alloc_text(part->identities);
    char *rest;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        vec_each (other, &parts->all)
            if (strstr(other->identities, word))
                return error_set(err, "%s and %s hold the same recording, which would count twice",
                                 other->path, part->path);
    return true;
}

bool parts_add(struct parts *parts, const char *path, struct error *err)
{
    SCOPED(drop_database) sqlite3 *database = NULL;
    if (!database_open(path, &database, err))
        return error_prefix(err, "cannot read %s", path);
    struct part part = {
        .path = intern_text(&parts->texts, path),
        .clock = text_of(parts, database, "clock"),
        .identities = text_of(parts, database, "recordings"),
        .start_unix_ns = number_of(database, "start_unix_ns", 0),
        .clock_start_ns = number_of(database, "clock_start_ns", 0),
        .utc_error_ns = number_of(database, "utc_error_ns", RESULT_ABSENT),
        .clock_error_ns = number_of(database, "clock_error_ns", 0),
        .elapsed_ns = number_of(database, "elapsed_ns", 0),
        .cpus = MIN(number_of(database, "cpus", 1), INT32_MAX),
        .host_cpus = number_of(database, "host_cpus", INT32_MAX),
        .has_waits = number_of(database, "has_waits", 0),
        .memory_interval = number_of(database, "memory_interval", 0),
    };
    if (part.start_unix_ns <= 0)
        return error_set(err, "%s is empty or damaged: it has no start", path);
    if (!*part.identities) {
        SCOPED(drop_memory)
        char *own = alloc_printf("%016" PRIx64,
                                 hash_bytes((uint64_t)part.start_unix_ns, part.clock, strlen(part.clock)));
        part.identities = intern_text(&parts->texts, own);
    }
    const struct part *first = parts->all.count ? parts->all.at : &part;
    if (part.has_waits != first->has_waits || part.memory_interval != first->memory_interval)
        return error_set(err, "%s and %s differ in -a or --memory-interval, so their sums would mislead",
                         first->path, path);
    if (!check_is_new(parts, &part, err))
        return false;
    vec_push(&parts->all, part);
    return true;
}

bool parts_is_first_of_clock(const struct parts *parts, const struct part *part)
{
    const struct part *first = parts->all.at;
    while (!part_shares_clock(first, part))
        first++;
    return first == part;
}

void parts_fini(struct parts *parts)
{
    vec_fini(&parts->all);
    interner_fini(&parts->texts);
}
