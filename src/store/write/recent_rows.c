#include "store/write/recent_rows.h"

enum { MOST_REMEMBERED = 1 << 18 };
#define LONGEST_DELAY_NS (2 * SECOND) // between a use and the end of its event

void recent_rows_use(struct recent_rows *rows, uint32_t id)
{
    if (rows->expires && id)
        idmap_put(&rows->used, id, 1);
}

uint32_t recent_rows_find(struct recent_rows *rows, uint64_t key)
{
    uint32_t id = idmap_get(&rows->by_key, key);
    recent_rows_use(rows, id);
    return id;
}

uint32_t recent_rows_add(struct recent_rows *rows, uint64_t key)
{
    if (rows->by_key.count >= MOST_REMEMBERED)
        idmap_fini(&rows->by_key);
    rows->count++;
    idmap_put(&rows->by_key, key, rows->count);
    if (rows->expires)
        vec_push(&rows->written, {key, rows->count});
    recent_rows_use(rows, rows->count);
    return rows->count;
}

void recent_rows_expire(struct recent_rows *rows, struct store_writer *writer, enum store_table table,
                        int64_t keep_ns, int64_t now_ns)
{
    rows->expires = keep_ns > 0;
    if (!rows->expires || now_ns - rows->swept_at_ns - LONGEST_DELAY_NS < keep_ns)
        return;
    rows->swept_at_ns = now_ns;
    size_t kept = 0;
    vec_each (row, &rows->written) {
        if (idmap_get(&rows->used, row->id)) {
            rows->written.at[kept++] = *row;
            continue;
        }
        if (idmap_get(&rows->by_key, row->key) == row->id)
            idmap_remove(&rows->by_key, row->key);
        store_delete(writer, table, row->id);
    }
    rows->written.count = kept;
    idmap_fini(&rows->used);
}

void recent_rows_fini(struct recent_rows *rows)
{
    idmap_fini(&rows->by_key);
    idmap_fini(&rows->used);
    vec_fini(&rows->written);
}
