#include "common/cpython/objects.h"

#include "common/base/cut_text.h"
#include "common/base/numbers.h"
#include "common/cpython/code.h"

enum { MOST_BASES = 64, LONGEST_TEXT = 255, LARGEST_SET = 1 << 24, REPLACEMENT = 0xfffd };

bool cpython_is_instance(const struct cpython_objects *objects, uint64_t object, uint64_t type)
{
    uint64_t base = cpython_type_of(objects, object);
    for (int steps = 0; base && base != type && steps < MOST_BASES; steps++)
        base = cpython_field(objects, base, objects->runtime->offsets.type_base);
    return base && base == type;
}

void cpython_builtin_type_name(const struct cpython_objects *objects, uint64_t object,
                               char name[CPYTHON_TYPE_NAME_ROOM])
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint64_t type = cpython_type_of(objects, object);
    bool known =
        type && !(cpython_field(objects, type, at->type_flags) & CPYTHON_HEAP_TYPE) &&
        cpython_copy(objects, cpython_field(objects, type, at->type_name), name, CPYTHON_TYPE_NAME_ROOM);
    name[known ? CPYTHON_TYPE_NAME_ROOM - 1 : 0] = '\0';
}

// Moves `*at` past the character. A width of 0 is for Python 2, whose bytes are taken for UTF-8.
static uint32_t next_character(const unsigned char *text, size_t size, size_t width, size_t *at)
{
    uint32_t character = 0;
    memcpy(&character, text + *at, MAX(width, 1));
    *at += MAX(width, 1);
    if (width || character < 0x80)
        return character;
    int missing = 1 + (character >= 0xe0) + (character >= 0xf0); // how many continuation bytes follow
    bool begins_one = character >= 0xc2 && character <= 0xf4;
    character &= 0x3fU >> missing;
    for (; begins_one && missing && *at < size && (text[*at] & 0xc0) == 0x80; missing--)
        character = character << 6 | (text[(*at)++] & 0x3f);
    return missing ? REPLACEMENT : character;
}

// Writes the character as UTF-8, and returns how many bytes that takes.
static size_t encode(uint32_t character, char out[4])
{
    if (!character || character > 0x10ffff || (character >= 0xd800 && character < 0xe000))
        character = REPLACEMENT;
    size_t size = 1U + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    for (size_t i = size - 1; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3f));
    out[0] = (char)(size == 1 ? character : 0xff00U >> size | character);
    return size;
}

bool cpython_read_text(const struct cpython_objects *objects, uint64_t object, char *out, size_t room)
{
    bool holds_bytes = cpython_has_trait(objects->runtime->minor, CPYTHON_IS_PYTHON_2);
    struct cpython_contents text;
    unsigned char copy[LONGEST_TEXT * sizeof(uint32_t)];
    uint64_t str_flag = holds_bytes ? CPYTHON_BYTES_TYPE : CPYTHON_TEXT_TYPE;
    if (!room || !(cpython_flags_of(objects, object) & str_flag))
        return false;
    if (!cpython_locate_text(&objects->runtime->offsets, objects->memory, CPYTHON_SHARED, object, &text))
        return false;
    size_t size = MIN(text.length, LONGEST_TEXT) * text.width, used = 0;
    bool is_cut = text.length > LONGEST_TEXT;
    if (size && !cpython_copy(objects, text.address, copy, size))
        return false;
    for (size_t at = 0; at < size;) {
        char encoded[4];
        size_t length = encode(next_character(copy, size, holds_bytes ? 0 : text.width, &at), encoded);
        is_cut |= used + length >= room;
        if (used + length >= room)
            break;
        memcpy(out + used, encoded, length);
        used += length;
    }
    out[used] = '\0';
    if (is_cut && room >= sizeof CUT_TEXT_MARKER)
        cut_text_mark(out, used, room);
    return true;
}

bool cpython_text_has_characters(const struct cpython_objects *objects, uint64_t object,
                                 const char *characters, size_t size, uint32_t width)
{
    struct cpython_contents contents;
    if (!object)
        return false;
    if (!cpython_locate_text(&objects->runtime->offsets, objects->memory, CPYTHON_SHARED, object, &contents))
        return false;
    if (contents.length * contents.width != size || contents.width != width)
        return false;
    char copy[64];
    for (size_t done = 0; done < size; done += sizeof copy) {
        size_t piece = MIN(size - done, sizeof copy);
        if (!cpython_copy(objects, contents.address + done, copy, piece) ||
            memcmp(copy, characters + done, piece) != 0)
            return false;
    }
    return true;
}

uint64_t cpython_locate_set(const struct cpython_objects *objects, uint64_t set, uint64_t *table)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    char type[CPYTHON_TYPE_NAME_ROOM];
    cpython_builtin_type_name(objects, set, type);
    if (!at->set_table || strcmp(type, "set") != 0)
        return 0;
    uint64_t size = cpython_field(objects, set, at->set_mask) + 1;
    *table = cpython_field(objects, set, at->set_table);
    return size <= LARGEST_SET ? size : 0;
}

void cpython_each_in_set(const struct cpython_objects *objects, uint64_t set,
                         void (*visit)(void *context, uint64_t member), void *context)
{
    uint64_t table = 0;
    uint64_t size = cpython_locate_set(objects, set, &table);
    struct cpython_set_entry batch[64];
    for (uint64_t first = 0; first < size; first += COUNT_OF(batch)) {
        size_t count = MIN(size - first, COUNT_OF(batch));
        if (!cpython_copy(objects, table + first * sizeof *batch, batch, count * sizeof *batch))
            return;
        for (size_t i = 0; i < count; i++)
            if (cpython_set_entry_is_used(batch[i]))
                visit(context, batch[i].key);
    }
}
