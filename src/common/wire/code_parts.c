#include "common/wire/code_parts.h"

#include "common/base/hash.h"
#include "common/base/numbers.h"

// The thread stands still for some microseconds for each line, name and constant.
enum { MOST_LINES = 10000, EXCERPT_LINES = 128, MOST_NAMES = 48, LARGEST_PARTS = 2 << 20 };
enum { LONGEST_WORD = 64, WORD = sizeof(uint64_t) };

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

static void put_contents(struct part_writer *writer, const struct cpython_objects *objects,
                         enum code_part_kind kind, struct cpython_contents contents)
{
    uint64_t size = contents.length * contents.width;
    char *place = begin_part(writer, kind, size, contents.width);
    if (place && size && !cpython_copy(objects, contents.address, place, size))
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
        put_contents(writer, writer->objects, kind, text);
}

// A copy of some bytes, which serves the reads that fall within it. In the agent each other read is a system
// call.
struct window {
    struct cpython_memory memory, *behind;
    uint64_t address; // 0 if there is no copy
    unsigned char bytes[192];
};

static bool read_through_window(struct cpython_memory *memory, enum cpython_trust trust, uint64_t address,
                                void *out, size_t size)
{
    const struct window *window = (const struct window *)memory;
    uint64_t offset = address - window->address;
    if (!window->address || size > sizeof window->bytes || offset > sizeof window->bytes - size)
        return window->behind->read(window->behind, trust, address, out, size);
    memcpy(out, window->bytes + offset, size);
    return true;
}

// Most lines take one read, of the str's header and its characters together. `text_type` is the type of the
// line before, or 0.
static void put_line(struct part_writer *writer, uint64_t object, uint64_t *text_type)
{
    const struct cpython_objects *objects = writer->objects;
    struct window window = {.memory = {read_through_window}, .behind = objects->memory};
    window.address = cpython_copy(objects, object, window.bytes, sizeof window.bytes) ? object : 0;
    struct cpython_objects near = {objects->runtime, &window.memory};

    uint64_t type = cpython_type_of(&near, object);
    bool is_text = (type && type == *text_type) || (cpython_flags_of(&near, object) & CPYTHON_TEXT_TYPE);
    *text_type = type;
    struct cpython_contents line;
    if (is_text && cpython_locate_text(&near.runtime->offsets, near.memory, CPYTHON_SHARED, object, &line))
        put_contents(writer, &near, CODE_PART_LINE, line);
    else
        writer->has_failed = true;
}

static void put_lines(struct part_writer *writer, const struct code_parts *parts)
{
    struct cpython_items lines = parts->found.lines;
    uint64_t first = parts->is_excerpt ? (uint64_t)MAX(parts->code.first_line, 1) - 1 : 0;
    uint64_t end = parts->is_excerpt ? MIN(first + EXCERPT_LINES, lines.count) : lines.count;
    if (parts->text_key)
        put_word(writer, parts->is_excerpt ? CODE_PART_KEY_OF_EXCERPT : CODE_PART_KEY_OF_WHOLE,
                 parts->text_key);
    uint64_t batch[16], text_type = 0;
    for (uint64_t next = first; next < end && !writer->has_failed; next += COUNT_OF(batch)) {
        size_t count = MIN(end - next, COUNT_OF(batch));
        writer->has_failed = !cpython_copy(writer->objects, lines.address + next * WORD, batch, count * WORD);
        for (size_t i = 0; i < count && !writer->has_failed; i++)
            put_line(writer, batch[i], &text_type);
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
                put_contents(writer, writer->objects, kind_of_strings, text);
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
    struct cpython_contents bytecode =
        cpython_locate_bytecode(writer->objects->runtime, writer->objects->memory, CPYTHON_SHARED, code);
    bytecode.length = MIN(bytecode.length, CODE_PART_LONGEST_BYTECODE);
    put_contents(writer, writer->objects, CODE_PART_BYTECODE, bytecode);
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
            hash_word(hash_word(hash_word(out->found.file_hash, lines->address), lines->count), first_line) |
            1;
    }
}

size_t code_parts_measure(const struct cpython_objects *objects, struct code_parts *parts)
{
    struct part_writer writer = {.objects = objects, .room = LARGEST_PARTS};
    put_parts(&writer, parts);
    if (!writer.has_failed)
        return writer.used;
    // The text is too large, or is no list of strings. Its key stays, so that it is read whole only once.
    *parts = (struct code_parts){.text_key = parts->text_key, .is_excerpt = parts->is_excerpt};
    return 0;
}

bool code_parts_write(const struct cpython_objects *objects, const struct code_parts *parts, void *out,
                      size_t size)
{
    struct part_writer writer = {.objects = objects, .out = out, .room = size};
    put_parts(&writer, parts);
    return !writer.has_failed && writer.used == size;
}
