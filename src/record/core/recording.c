#include "record/core/recording.h"

#include "common/base/buffer.h"
#include "store/file/columns.h"

void recording_put_number(const struct recording *recording, const char *key, int64_t value)
{
    store_put(recording->writer, STORE_META, STORE_TEXT(key), STORE_INTEGER(value));
}

void recording_put_open_events(const struct recording *recording, enum store_table table, const void *rows,
                               size_t count, size_t width)
{
    SCOPED(drop_vec) buffer packed = {0};
    count = MIN(count, COLUMNS_MOST_ROWS);
    columns_pack(rows, count, width, &packed);
    store_put(recording->writer, table, STORE_INTEGER(1), STORE_INTEGER(count),
              {VALUE_BLOB, (int64_t)packed.count, packed.at});
}
