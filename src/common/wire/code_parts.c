#include "common/wire/code_parts.h"

#include "common/base/hash.h"
#include "common/base/numbers.h"

// The thread stands still for some microseconds for each line, name and constant.
enum { MOST_LINES = 10000, EXCERPT_LINES = 128, MOST_NAMES = 48, LARGEST_PARTS = 2 << 20 };
enum { LONGEST_WORD = 64, LONGEST_BYTECODE = 16 << 10, WORD = sizeof(uint64_t) };

// Without `out` it only adds up the size.
struct part_writer {
    const struct cpython_objects *objects;
    char *out;
    size_t used, room;
    bool has_failed;
};

// Returns where the part's bytes go, or NULL if they are not to be written.
static char *begin_part(struct part_writer *writer, enum code_part_kind kind, uint64_t size, uint32_t width)
{
    struct code_part part = {(uint32_t)size, (uint8_t)kind, (uint8_t)width,
                             (uint16_t)writer->objects->runtime->offsets.small_int_opcode};
    size_t start = writer->used;
    writer->has_failed |= sizeof part + size > writer->room - start;
    if (writer->has_failed)
        return NULL;
    writer->used += sizeof part + size;
    if (!writer->out)
        return NULL;
    memcpy(writer->out + start, &part, sizeof part);
    return writer->out + start + sizeof part;
}

static void put_word(struct part_writer *writer, enum code_part_kind kind, uint64_t word)
{
    char *place = begin_part(writer, kind, sizeof word, 1);
    if (place)
        memcpy(place, &word, sizeof word);
}

static void put_contents(struct part_writer *writer, enum code_part_kind kind,
                         struct cpython_contents contents)
{
    uint64_t size = contents.length * contents.width;
    char *place = begin_part(writer, kind, size, contents.width);
    if (place && size && !cpython_copy(writer->objects, contents.address, place, size))
        writer->has_failed = true;
}

// Fails for any object but a str.
static bool locate_text(const struct cpython_objects *objects, uint64_t object, struct cpython_contents *out)
{
    return (cpython_flags_of(objects, object) & CPYTHON_TEXT_TYPE) &&
           cpython_locate_text(&objects->runtime->offsets, objects->memory, CPYTHON_SHARED, object, out);
}

static void put_text(struct part_writer *writer, enum code_part_kind kind, uint64_t object)
{
    struct cpython_contents text;
    if (locate_text(writer->objects, object, &text))
        put_contents(writer, kind, text);
}

static void put_lines(struct part_writer *writer, const struct code_parts *parts)
{
    struct cpython_items lines = parts->found.lines;
    uint64_t first = parts->is_excerpt ? (uint64_t)MAX(parts->code.first_line, 1) - 1 : 0;
    uint64_t end = parts->is_excerpt ? MIN(first + EXCERPT_LINES, lines.count) : lines.count;
    if (parts->text_key)
        put_word(writer, parts->is_excerpt ? CODE_PART_KEY_OF_EXCERPT : CODE_PART_KEY_OF_WHOLE,
                 parts->text_key);
    for (uint64_t i = first; i < end && !writer->has_failed; i++) {
        struct cpython_contents line;
        if (locate_text(writer->objects, cpython_field(writer->objects, lines.address, i * WORD), &line))
            put_contents(writer, CODE_PART_LINE, line);
        else
            writer->has_failed = true;
    }
}

// Puts the short strings and the numbers of a tuple that the code object has at this offset.
static void put_tuple(struct part_writer *writer, const struct cpython_code *code, uint32_t offset,
                      enum code_part_kind kind_of_strings)
{
    const struct cpython_objects *objects = writer->objects;
    struct cpython_items items = cpython_items_of(objects, cpython_field(objects, code->address, offset));
    for (uint64_t i = 0; i < MIN(items.count, MOST_NAMES); i++) {
        uint64_t item = cpython_field(objects, items.address, i * WORD);
        struct cpython_contents text;
        double number;
        if (locate_text(objects, item, &text)) {
            if (text.length <= LONGEST_WORD)
                put_contents(writer, kind_of_strings, text);
        } else if (cpython_read_magnitude(objects, item, &number)) {
            put_word(writer, CODE_PART_NUMBER, double_to_bits(number));
        }
    }
}

static void put_parts(struct part_writer *writer, const struct code_parts *parts)
{
    const struct cpython_offsets *at = &writer->objects->runtime->offsets;
    const struct cpython_code *code = &parts->code;
    put_text(writer, CODE_PART_CLASS_NAME, parts->found.class_name);
    put_text(writer, CODE_PART_CLASS_MODULE, parts->found.class_module);
    put_text(writer, CODE_PART_MODULE_FILE, parts->found.module_file);
    if (!parts->found.module_file && !parts->found.lines.count)
        return;
    put_lines(writer, parts);
    put_tuple(writer, code, at->code_names, CODE_PART_NAME);
    put_tuple(writer, code, at->code_variables, CODE_PART_NAME);
    put_tuple(writer, code, at->code_constants, CODE_PART_STRING);
    if (at->small_int_opcode) {
        struct cpython_contents bytecode = {code->address + at->code_bytecode,
                                            MIN((uint64_t)code->bytecode_size, LONGEST_BYTECODE), 1};
        put_contents(writer, CODE_PART_BYTECODE, bytecode);
    }
}

void code_parts_find(const struct cpython_objects *objects, const struct cpython_code *code,
                     const struct cpython_code_contents *contents, struct code_parts *out)
{
    *out = (struct code_parts){.code = *code};
    cpython_find_dynamic_code(objects, code, contents, &out->found);
    struct cpython_items *lines = &out->found.lines;
    if (lines->count > MOST_LINES)
        lines->count = 0;
    if (lines->count > EXCERPT_LINES) {
        uint64_t first_line = cpython_field(objects, lines->address, 0);
        out->text_key =
            hash_word(hash_word(hash_word(code->file, lines->address), lines->count), first_line) | 1;
    }
}

size_t code_parts_measure(const struct cpython_objects *objects, struct code_parts *parts)
{
    struct part_writer writer = {.objects = objects, .room = LARGEST_PARTS};
    put_parts(&writer, parts);
    if (!writer.has_failed)
        return writer.used;
    // The text is too large, or is no list of strings.
    *parts = (struct code_parts){0};
    return 0;
}

bool code_parts_write(const struct cpython_objects *objects, const struct code_parts *parts, void *out,
                      size_t size)
{
    struct part_writer writer = {.objects = objects, .out = out, .room = size};
    put_parts(&writer, parts);
    return !writer.has_failed && writer.used == size;
}
