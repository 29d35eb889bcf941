#include "common/base/cleanup.h"
#include "common/wire/nvtx_types.h"
#include "record/ranges/payload.h"
#include "store/file/database.h"
#include "unit.h"

enum { FIRST_ID = 1 << 24, SCHEMAS = 4, ENTRIES = 5 };

struct schema {
    struct wire_schema header;
    struct wire_entry entries[ENTRIES];
};

static void define(struct definitions *definitions, const struct schema *schema, size_t count)
{
    definitions_add(definitions, DEFINED_SCHEMA, 0, schema->header.id, schema,
                    sizeof schema->header + count * sizeof *schema->entries);
}

TEST(a_structure_is_laid_out_as_c_does)
{
    const struct {
        int8_t level;
        double ratio;
        char tag[4];
        uint16_t count;
        int32_t values[2];
    } value = {-3, 0.5, "ab", 2, {7, -8}};
    const struct schema schema = {{.id = FIRST_ID, .type = NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC},
                                  {{.type = NVTX_PAYLOAD_ENTRY_TYPE_INT8, .name = "level"},
                                   {.type = NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE, .name = "ratio"},
                                   {.type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, .detail = 4, .name = "tag"},
                                   {.type = NVTX_PAYLOAD_ENTRY_TYPE_UINT16, .name = "count"},
                                   {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT32,
                                    .flags = NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_INDEX,
                                    .detail = 3,
                                    .name = "values"}}};
    SCOPED(definitions_fini) struct definitions definitions = {0};
    define(&definitions, &schema, ENTRIES);
    SCOPED(payload_decoder_fini)
    struct payload_decoder decoder = {.definitions = &definitions, .labels = &(struct label_table){0}};

    assert_int_equal(payload_decode(&decoder, FIRST_ID, (const unsigned char *)&value, sizeof value),
                     sizeof value);
    assert_string_equal(decoder.json.at,
                        "{\"level\": -3, \"ratio\": 0.5, \"tag\": \"ab\", \"values\": [7, -8]}");
}

static void define_at_random(struct definitions *definitions, uint64_t id, uint64_t *seed)
{
    struct schema schema = {
        .header = {0, id, random_below(seed, 4), random_below(seed, 40), random_below(seed, 9)}};
    for (struct wire_entry *entry = schema.entries; entry < schema.entries + ENTRIES; entry++) {
        entry->type = random_below(seed, 3) ? random_below(seed, 90) : FIRST_ID + random_below(seed, SCHEMAS);
        entry->flags = random_below(seed, 5) << 4 | (random_below(seed, 8) ? 0 : random_below(seed, 1 << 14));
        entry->detail = random_below(seed, random_below(seed, 8) ? 6 : UINT64_MAX);
        entry->offset =
            random_below(seed, 2) ? 0 : random_below(seed, random_below(seed, 8) ? 64 : UINT64_MAX);
        entry->name[0] = (char)random_below(seed, 256);
    }
    define(definitions, &schema, random_below(seed, ENTRIES + 1));
}

TEST(any_bytes_under_any_schemas_give_json)
{
    SCOPED(drop_database) sqlite3 *database = NULL;
    SCOPED(drop_statement) sqlite3_stmt *check = NULL;
    sqlite3_open(":memory:", &database);
    sqlite3_prepare_v2(database, "SELECT json_valid(?)", -1, &check, NULL);
    for (uint64_t seed = 0; seed < 100000;) {
        SCOPED(definitions_fini) struct definitions definitions = {0};
        for (uint64_t id = FIRST_ID; id < FIRST_ID + SCHEMAS; id++)
            define_at_random(&definitions, id, &seed);
        size_t size = 1 + random_below(&seed, 100);
        SCOPED(drop_memory) unsigned char *bytes = malloc(size);
        for (size_t i = 0; i < size; i++)
            bytes[i] = (unsigned char)random_below(&seed, i % 3 ? 256 : 4);
        SCOPED(payload_decoder_fini)
        struct payload_decoder decoder = {.definitions = &definitions, .labels = &(struct label_table){0}};

        assert_true(payload_decode(&decoder, FIRST_ID, bytes, size) <= size);
        sqlite3_bind_text(check, 1, decoder.json.at, -1, SQLITE_STATIC);
        assert_int_equal(sqlite3_step(check), SQLITE_ROW);
        assert_int_equal(sqlite3_column_int(check, 0), 1);
        sqlite3_reset(check);
    }
}

RUN_TESTS(cmocka_unit_test(a_structure_is_laid_out_as_c_does),
          cmocka_unit_test(any_bytes_under_any_schemas_give_json))
