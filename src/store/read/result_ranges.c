// Loads the tables of a result file that describe ranges, the spans of time that a program marks through
// NVTX. A "label" is a range's name and attributes, and a "payload" is a value that it carries. A "context"
// is the ranges that are open at an event, each with the thread or asyncio task that owns it, and a "path" is
// their names alone.
#include <inttypes.h>

#include "common/base/hash.h"
#include "common/base/json_text.h"
#include "store/read/event_rows.h"
#include "store/read/loading.h"

bool load_label(struct loading *in)
{
    struct result *result = in->result;
    if (!take_next(in, SPARSE_LABELS, result->labels.count))
        return false;
    struct result_range range = {text(in, 1), text(in, 2)};
    uint64_t key = hash_word(hash_word(0, (uintptr_t)range.domain), (uintptr_t)range.name);
    if (!idmap_get(&in->ranges, key)) {
        idmap_put(&in->ranges, key, (uint32_t)result->ranges.count);
        vec_push(&result->ranges, range);
    }
    int category_type = sqlite3_column_type(in->row, 3);
    bool is_counter = sqlite3_column_type(in->row, 5) != SQLITE_NULL;
    vec_push(&result->labels, {.range = idmap_get(&in->ranges, key),
                               .category = category_type == SQLITE_INTEGER ? (uint32_t)integer(in, 3) : 0,
                               .category_name = category_type == SQLITE_TEXT ? text(in, 3) : NULL,
                               .color = integer_or(in, 4, RESULT_ABSENT),
                               .unit = text(in, 5),
                               .is_counter = is_counter});
    return true;
}

bool load_context(struct loading *in)
{
    struct result *result = in->result;
    int64_t parent_index = index_of(result, SPARSE_CONTEXTS, integer(in, 1));
    int64_t label = index_of(result, SPARSE_LABELS, integer(in, 2));
    owner_id owner = integer(in, 3);
    if (!take_next(in, SPARSE_CONTEXTS, result->contexts.count) ||
        !is_below(parent_index, result->contexts.count) || !is_below(label, result->labels.count) ||
        !is_below(owner, LARGEST_TIME_NS))
        return false;
    context_id parent = (uint32_t)parent_index;
    if (!owner_is_task(owner))
        owner = range_owner(index_of(result, SPARSE_THREADS, owner_thread_or_task(owner)), 0);
    struct result_path path = {result->contexts.at[parent].path, result->labels.at[label].range};
    uint64_t key = (uint64_t)path.parent << 32 | path.range;
    if (!idmap_get(&in->paths, key)) {
        idmap_put(&in->paths, key, (uint32_t)result->paths.count);
        vec_push(&result->paths, path);
    }
    vec_push(&result->contexts, {parent, path.range, idmap_get(&in->paths, key), owner});
    return true;
}

bool load_open_ranges(struct loading *in)
{
    size_t count;
    SCOPED(drop_memory)
    struct range_event *ranges =
        (struct range_event *)event_rows_unpack(in->result, EVENT_RANGE, in->row, &count);
    for (size_t i = 0; ranges && i < count && !in->result->complete; i++)
        vec_push(&in->result->open_ranges, ranges[i]);
    return ranges != NULL;
}

static void add_stored_payload(struct result *result, int64_t id, buffer *out)
{
    if (!result->payload_query)
        sqlite3_prepare_v2(result->database, "SELECT json FROM payloads WHERE id = ? AND json_valid(json)",
                           -1, &result->payload_query, NULL);
    sqlite3_stmt *row = result->payload_query;
    bool found = row && sqlite3_bind_int64(row, 1, id) == SQLITE_OK && sqlite3_step(row) == SQLITE_ROW;
    const char *json = found ? (const char *)sqlite3_column_text(row, 0) : NULL;
    if (!json || !result->masker || !masker_mask(result->masker, TEXT_CODE, json, out))
        buffer_add_text(out, json ? json : "null");
    sqlite3_reset(row);
}

void result_add_payload(struct result *result, int64_t type, int64_t payload, buffer *out)
{
    if (type == PAYLOAD_SIGNED)
        buffer_printf(out, "%" PRId64, payload);
    else if (type == PAYLOAD_UNSIGNED)
        buffer_printf(out, "%" PRIu64, (uint64_t)payload);
    else if (type == PAYLOAD_DOUBLE)
        json_add_double(out, double_from_bits((uint64_t)payload));
    else if (type == PAYLOAD_JSON)
        add_stored_payload(result, payload, out);
}

const char *result_payload(struct result *result, int64_t type, int64_t payload)
{
    SCOPED(drop_vec) buffer json = {0};
    result_add_payload(result, type, payload, &json);
    return intern_text(&result->texts, buffer_text(&json));
}
