#include "record/stacks/dynamic_source.h"

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "common/wire/code_parts.h"
#include "native/symbols/source_text.h"
#include "record/stacks/python_text.h"

enum { MOST_KEPT_BYTES = 8 << 20 };

struct long_text {
    uint64_t key;
    char *text;
};

// What the parts say about the lines among them.
struct line_facts {
    uint64_t key;
    bool is_excerpt;
    size_t count;
    bool lack_ends; // they were split without their line ends
};

void long_texts_fini(struct long_texts *texts)
{
    vec_each (kept, &texts->kept)
        free(kept->text);
    vec_fini(&texts->kept);
    texts->size = 0;
}

static void keep_long_text(struct long_texts *texts, uint64_t key, const char *text)
{
    vec_push(&texts->kept, {key, alloc_text(text)});
    texts->size += strlen(text) + sizeof(struct long_text);
    while (texts->size > MOST_KEPT_BYTES && texts->kept.count > 1) {
        texts->size -= strlen(texts->kept.at[0].text) + sizeof(struct long_text);
        free(texts->kept.at[0].text);
        vec_drop_first(&texts->kept, 1);
    }
}

// A key is made of addresses, which another text can have later. So the excerpt must agree too.
static const char *find_long_text(const struct long_texts *texts, uint64_t key, const char *excerpt,
                                  int32_t first_line)
{
    for (size_t i = texts->kept.count; i-- > 0 && *excerpt;) {
        if (texts->kept.at[i].key != key)
            continue;
        const char *line = texts->kept.at[i].text;
        for (int32_t number = 1; number < first_line && strchr(line, '\n'); number++)
            line = strchr(line, '\n') + 1;
        if (text_starts_with(line, excerpt))
            return texts->kept.at[i].text;
    }
    return "";
}

static void add_characters(buffer *out, const struct code_part *part, const unsigned char *bytes)
{
    python_text_add(out, bytes, part->size, part->width);
}

static void push_characters(text_vec *out, const struct code_part *part, const unsigned char *bytes)
{
    buffer text = {0};
    add_characters(&text, part, bytes);
    vec_push(out, text.at);
}

static void add_line(buffer *text, struct line_facts *lines, const struct code_part *part,
                     const unsigned char *bytes)
{
    add_characters(text, part, bytes);
    if (lines->count++ == 0)
        lines->lack_ends = !text->count || !strchr("\n\r\f", text->at[text->count - 1]);
    if (lines->lack_ends)
        buffer_add_text(text, "\n");
}

static bool take_part(const struct code_part *part, const unsigned char *bytes, struct line_facts *lines,
                      struct dynamic_source *out)
{
    uint64_t word = 0;
    memcpy(&word, bytes, MIN(part->size, sizeof word));
    switch (part->kind) {
    case CODE_PART_CLASS_NAME:
        add_characters(&out->class_name, part, bytes);
        return true;
    case CODE_PART_CLASS_MODULE:
        add_characters(&out->class_module, part, bytes);
        return true;
    case CODE_PART_MODULE_FILE:
        add_characters(&out->module_file, part, bytes);
        return true;
    case CODE_PART_LINE:
        add_line(&out->text, lines, part, bytes);
        return true;
    case CODE_PART_KEY_OF_WHOLE:
    case CODE_PART_KEY_OF_EXCERPT:
        lines->key = word;
        lines->is_excerpt = part->kind == CODE_PART_KEY_OF_EXCERPT;
        return true;
    case CODE_PART_NAME:
        push_characters(&out->traces.names, part, bytes);
        return true;
    case CODE_PART_STRING:
        push_characters(&out->traces.strings, part, bytes);
        return true;
    case CODE_PART_NUMBER:
        vec_push(&out->traces.numbers, double_from_bits(word));
        return true;
    case CODE_PART_BYTECODE:
        out->traces.small_int_opcode = part->opcode;
        out->traces.bytecode = bytes;
        out->traces.bytecode_size = part->size;
        out->traces.is_bytecode_cut = part->size >= CODE_PART_LONGEST_BYTECODE;
        return true;
    default:
        return false;
    }
}

bool dynamic_source_read(const unsigned char *parts, size_t size, struct long_texts *long_texts,
                         struct dynamic_source *out)
{
    struct line_facts lines = {0};
    for (size_t used = 0; used < size;) {
        struct code_part part;
        if (size - used < sizeof part)
            return false;
        memcpy(&part, parts + used, sizeof part);
        used += sizeof part;
        if (part.size > size - used || part.width - 1U >= 4 || !take_part(&part, parts + used, &lines, out))
            return false;
        used += part.size;
    }
    if (!out->text.count)
        return true;
    source_text_normalize_line_ends(&out->text);
    if (lines.is_excerpt) {
        const char *whole = find_long_text(long_texts, lines.key, out->text.at, out->traces.lines.first_line);
        out->text.count = 0;
        buffer_add_text(&out->text, whole);
    } else if (lines.key) {
        keep_long_text(long_texts, lines.key, out->text.at);
    }
    return true;
}

static void free_texts(text_vec *texts)
{
    vec_each (text, texts)
        free((char *)*text);
    vec_fini(texts);
}

void dynamic_source_fini(struct dynamic_source *source)
{
    vec_fini(&source->class_name);
    vec_fini(&source->class_module);
    vec_fini(&source->module_file);
    vec_fini(&source->text);
    free_texts(&source->traces.names);
    free_texts(&source->traces.strings);
    vec_fini(&source->traces.numbers);
}
