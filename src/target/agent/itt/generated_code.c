// Sends the recorder (the plait process) a program's descriptions of its JIT-compiled code, which come
// through Intel's JIT Profiling API or as module loads of Intel's ITT API.
#include "common/base/numbers.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/itt/types.h"

enum { LOAD = 13, UPDATE = 15, INLINE_LOAD = 16, UPDATE_2 = 17, LOAD_2 = 21, LOAD_3 = 22 };

// The layout that the API's events have in common.
struct method {
    unsigned id, parent_id; // the second is padding unless it is inlined
    const char *name;
    uint64_t address;
    unsigned size, line_count;
    const struct wire_jit_line *lines;
    union {
        struct {
            unsigned class_id;
            const char *class_file, *source_file;
        } first;
        struct {
            // The event of an inlined method has no `module`.
            const char *class_file, *source_file, *module;
        } later;
    };
};

static bool reserve(enum wire_kind kind, size_t size, struct ring_record *out)
{
    bool reserved = size <= WIRE_LARGEST_JIT_OBJECT && channel_reserve_blocking(kind, size, out);
    if (!reserved && channel_is_open())
        channel_shared()->lost_records++;
    return reserved;
}

static size_t length_of(const char *text)
{
    return text ? strnlen(text, WIRE_LONGEST_TEXT) : 0;
}

static char *put_bytes(char *out, const void *bytes, size_t size)
{
    return size ? mempcpy(out, bytes, size) : out;
}

static char *put_text(char *out, const char *text, size_t length)
{
    out = put_bytes(out, text, length);
    *out = '\0';
    return out + 1;
}

EXPORTED unsigned plait_jit_event(unsigned kind, const void *data)
{
    const struct method *method = data;
    bool is_first = kind == LOAD || kind == UPDATE,
         has_module = kind == UPDATE_2 || kind == LOAD_2 || kind == LOAD_3;
    if (!method || !(is_first || has_module || kind == INLINE_LOAD) || !method->name)
        return true;
    const char *texts[] = {method->name, has_module ? method->later.module : NULL,
                           is_first ? method->first.source_file : method->later.source_file};
    const size_t lengths[] = {length_of(texts[0]), length_of(texts[1]), length_of(texts[2])};
    struct wire_jit_function function = {method->address, method->size,
                                         method->lines ? MIN(method->line_count, WIRE_MOST_JIT_LINES) : 0,
                                         kind == INLINE_LOAD};
    size_t lines_size = function.line_count * sizeof *method->lines;
    struct ring_record record;
    if (!reserve(WIRE_JIT_FUNCTION,
                 sizeof function + lines_size + lengths[0] + lengths[1] + lengths[2] + COUNT_OF(texts),
                 &record))
        return true;
    char *out = put_bytes(mempcpy(record.payload, &function, sizeof function), method->lines, lines_size);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        out = put_text(out, texts[i], lengths[i]);
    channel_commit(&record);
    return true;
}

static void load_file(uint64_t start, uint64_t end, const char *path)
{
    struct wire_jit_object object = {.address = start, .size = end - start};
    size_t length = length_of(path);
    struct ring_record record;
    if (start && end > start && reserve(WIRE_JIT_OBJECT, sizeof object + length + 1, &record)) {
        put_text(mempcpy(record.payload, &object, sizeof object), path, length);
        channel_commit(&record);
    }
}

static void load_object(const struct itt_module *module)
{
    if (!module || !module->bytes || !module->sections)
        return;
    struct wire_jit_object object = {.size = MIN(module->size, WIRE_LARGEST_JIT_OBJECT),
                                     .section_count = MIN(module->section_count, WIRE_MOST_JIT_SECTIONS)};
    struct ring_record record;
    if (!reserve(WIRE_JIT_OBJECT,
                 sizeof object + object.section_count * sizeof(struct wire_jit_section) + object.size,
                 &record))
        return;
    struct wire_jit_section *out = mempcpy(record.payload, &object, sizeof object);
    for (const struct itt_section *given = module->sections; given < module->sections + object.section_count;
         given++, out++) {
        *out = (struct wire_jit_section){.address = given->address, .file_offset = given->file_offset};
        put_text(out->name, given->name, MIN(length_of(given->name), sizeof out->name - 1));
    }
    put_bytes((char *)out, module->bytes, object.size);
    channel_commit(&record);
}

const struct itt_function itt_module_functions[] = {
    {"module_load", load_file},
    {"module_load_with_sections", load_object},
    {0},
};
