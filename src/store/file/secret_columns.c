#include "store/file/secret_columns.h"

enum { META_KEY = 0, META_VALUE = 1, PROCESS_COMMAND = 5, FILE_TEXT = 2 };

static enum text_kind kind_of(enum store_table table, const struct store_value *values, size_t column)
{
    switch (table) {
    case STORE_META:
        return column == META_VALUE && strcmp(values[META_KEY].bytes, "command") == 0 ? TEXT_COMMAND
                                                                                      : TEXT_PLAIN;
    case STORE_PROCESSES:
        return column == PROCESS_COMMAND ? TEXT_COMMAND : TEXT_PLAIN;
    case STORE_FILES:
        return column == FILE_TEXT ? TEXT_CODE : TEXT_PLAIN;
    case STORE_PAYLOADS:
        return TEXT_CODE;
    case STORE_FUNCTIONS:
        return TEXT_SYMBOL;
    default:
        return TEXT_PLAIN;
    }
}

void secret_columns_mask(struct masker *masker, enum store_table table, struct store_value *values,
                         size_t count)
{
    for (size_t column = 0; column < count; column++) {
        struct store_value *value = &values[column];
        bool is_text = value->type == VALUE_TEXT || value->type == VALUE_COMPRESSED_TEXT;
        buffer masked = {0};
        if (is_text && masker_mask(masker, kind_of(table, values, column), value->bytes, &masked)) {
            free((char *)value->bytes);
            value->bytes = masked.at;
            value->integer = (int64_t)masked.count;
        }
    }
}
