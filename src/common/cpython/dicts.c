#include "common/cpython/dicts.h"

#include "common/base/numbers.h"
#include "common/cpython/text_hash.h"

enum { MOST_ENTRIES = 1 << 20, BATCH = 64, MOST_PROBES = 32, WORD = sizeof(uint64_t) };

// An entry ends with a key and a value. If it has three words, the first is the hash.
struct table {
    uint64_t entries, count, entry_words;
    uint64_t indices, index_count; // from 3.6
    uint64_t values;               // if they are kept apart from keys that many objects share
};

// The key is `name`, or without one a number.
struct wanted_key {
    const char *name;
    size_t size;    // of the name, in bytes
    uint32_t width; // bytes a character
    uint64_t number;
};

static struct wanted_key key_named(const char *name)
{
    return (struct wanted_key){.name = name, .size = strlen(name), .width = 1};
}

static uint64_t index_width(const struct table *table)
{
    if (table->index_count <= 0xff)
        return 1;
    return table->index_count <= 0xffff ? 2 : 4;
}

// Up to 3.10 the structure is private, in Objects/dict-common.h.
static bool open_keys(const struct cpython_objects *objects, uint64_t keys, struct table *table)
{
    enum { SIZE = 8, ENTRIES_OF_3_5 = 32, COUNT = 32, INDICES = 40, GENERAL_KEYS = 0 };
    const struct cpython_offsets *at = &objects->runtime->offsets;
    unsigned char copy[64];
    uint32_t indices = at->keys_indices ? at->keys_indices : INDICES;
    if (indices > sizeof copy || !cpython_copy(objects, keys, copy, indices))
        return false;
    table->entry_words = at->keys_kind && copy[at->keys_kind] != GENERAL_KEYS ? 2 : 3;
    if (!cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_COMPACT_DICTS)) {
        table->entries = keys + ENTRIES_OF_3_5;
        table->count = cpython_word_in(copy, SIZE);
        return true;
    }
    table->indices = keys + indices;
    table->index_count =
        at->keys_log_size ? UINT64_C(1) << (copy[at->keys_log_size] & 63) : cpython_word_in(copy, SIZE);
    table->entries = table->indices + table->index_count * index_width(table);
    table->count = cpython_word_in(copy, at->keys_count ? at->keys_count : COUNT);
    return table->count <= table->index_count;
}

static bool open_dict(const struct cpython_objects *objects, uint64_t dict, struct table *table)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    if (!(cpython_flags_of(objects, dict) & CPYTHON_DICT_TYPE))
        return false;
    uint64_t keys = cpython_field(objects, dict, at->dict_keys);
    if (at->dict_mask) {
        *table = (struct table){
            .entries = keys, .count = cpython_field(objects, dict, at->dict_mask) + 1, .entry_words = 3};
        return true;
    }
    uint64_t values = cpython_field(objects, dict, at->dict_values);
    *table = (struct table){.values = values ? values + at->values_data : 0};
    return open_keys(objects, keys, table);
}

static uint64_t value_if_wanted(const struct cpython_objects *objects, const struct table *table,
                                uint64_t index, const uint64_t *entry, struct wanted_key wanted)
{
    uint64_t key = entry[table->entry_words - 2], value = entry[table->entry_words - 1];
    if (!key || !(value || table->values))
        return 0;
    bool matches = wanted.name
                       ? cpython_text_has_characters(objects, key, wanted.name, wanted.size, wanted.width)
                       : table->entry_words == 3 && entry[0] == wanted.number;
    if (!matches)
        return 0;
    return table->values ? cpython_field(objects, table->values, index * WORD) : value;
}

// Follows the same sequence of hash slots as the interpreter's own look-up.
static uint64_t probe(const struct cpython_objects *objects, const struct table *table,
                      struct wanted_key wanted)
{
    uint64_t hash = wanted.name ? cpython_hash_of_text(objects, wanted.name, wanted.size) : wanted.number;
    uint64_t width = index_width(table);
    uint64_t unused = (UINT64_C(1) << 8 * width) - 1; // the index in an empty slot
    uint64_t place = hash;
    for (int steps = 0; steps < MOST_PROBES; steps++, hash >>= 5, place = place * 5 + hash + 1) {
        uint64_t index = 0, entry[3], size = table->entry_words * WORD;
        place &= table->index_count - 1;
        if (!cpython_copy(objects, table->indices + place * width, &index, width) || index == unused)
            break;
        if (index >= table->count || !cpython_copy(objects, table->entries + index * size, entry, size))
            continue;
        uint64_t value = value_if_wanted(objects, table, index, entry, wanted);
        if (value)
            return value;
    }
    return 0;
}

static uint64_t find(const struct cpython_objects *objects, const struct table *table,
                     struct wanted_key wanted)
{
    uint64_t value = table->indices ? probe(objects, table, wanted) : 0;
    uint64_t batch[BATCH * 3], size = table->entry_words * WORD;
    for (uint64_t first = 0; !value && first < MIN(table->count, MOST_ENTRIES); first += BATCH) {
        size_t count = MIN(table->count - first, BATCH);
        if (!cpython_copy(objects, table->entries + first * size, batch, count * size))
            break;
        for (size_t i = 0; !value && i < count; i++)
            value = value_if_wanted(objects, table, first + i, batch + i * table->entry_words, wanted);
    }
    return value;
}

static uint64_t item(const struct cpython_objects *objects, uint64_t dict, struct wanted_key wanted)
{
    struct table table;
    return open_dict(objects, dict, &table) ? find(objects, &table, wanted) : 0;
}

uint64_t cpython_item_by_number(const struct cpython_objects *objects, uint64_t dict, uint64_t number)
{
    return item(objects, dict, (struct wanted_key){.number = number});
}

uint64_t cpython_item_by_characters(const struct cpython_objects *objects, uint64_t dict,
                                    const char *characters, size_t size, uint32_t width)
{
    struct table table;
    struct wanted_key wanted = {.name = characters, .size = size, .width = width};
    return open_dict(objects, dict, &table) && table.indices ? probe(objects, &table, wanted) : 0;
}

uint64_t cpython_item_by_name(const struct cpython_objects *objects, uint64_t dict, const char *name)
{
    return item(objects, dict, key_named(name));
}

// From 3.11 an instance has only an array of values until its dict is asked for. `slot` is the word
// that is kept for the dict.
static uint64_t values_without_dict(const struct cpython_objects *objects, uint64_t object, uint64_t type,
                                    uint64_t flags, uint64_t slot)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    if (cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_VALUES_POINTER))
        return cpython_field(objects, object - at->managed_dict_before - WORD, 0);
    if (cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_TAGGED_VALUES_POINTER))
        return slot & 1 ? slot + 1 : 0;
    if (!(flags & at->type_inline_mask))
        return 0;
    uint64_t values = object + cpython_field(objects, type, at->type_size);
    uint8_t is_valid;
    if (!cpython_copy(objects, values + at->values_valid, &is_valid, 1) || !is_valid)
        return 0;
    return values + at->values_data;
}

uint64_t cpython_attribute(const struct cpython_objects *objects, uint64_t object, const char *name)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    struct wanted_key wanted = key_named(name);
    uint64_t type = cpython_type_of(objects, object), flags = cpython_field(objects, type, at->type_flags);
    if (!(flags & at->type_managed_mask)) {
        int64_t offset = (int64_t)cpython_field(objects, type, at->type_dict_offset);
        return offset > 0 ? item(objects, cpython_field(objects, object, (uint64_t)offset), wanted) : 0;
    }
    uint64_t slot = cpython_field(objects, object - at->managed_dict_before, 0);
    struct table table = {.values = values_without_dict(objects, object, type, flags, slot)};
    if (!table.values)
        return item(objects, slot, wanted);
    uint64_t shared_keys = cpython_field(objects, type, at->type_shared_keys);
    return open_keys(objects, shared_keys, &table) ? find(objects, &table, wanted) : 0;
}

uint64_t cpython_module(const struct cpython_objects *objects, uint64_t interpreter, const char *name)
{
    uint64_t modules = cpython_field(objects, interpreter, objects->runtime->offsets.interpreter_modules);
    return item(objects, modules, key_named(name));
}
