#include "common/wire/code_record.h"

#include "common/base/numbers.h"

enum { LONGEST_NAME = 1024, LONGEST_PATH = 4096, LONGEST_TABLE = 8 << 20 };

size_t code_record_measure(const struct cpython_walk *walk, const struct cpython_code *code,
                           uint64_t identity, bool (*was_sent)(uint64_t text_key), struct code_record *out)
{
    const struct cpython_code_contents *contents = &out->contents;
    if (!cpython_locate_contents(walk->runtime, walk->memory, CPYTHON_OWN, code, &out->contents))
        return 0;
    out->header = (struct wire_code){
        .identity = identity,
        .first_line = code->first_line,
        .name_size = (uint32_t)MIN(contents->name.length, LONGEST_NAME) * contents->name.width,
        .file_size = (uint32_t)MIN(contents->file.length, LONGEST_PATH) * contents->file.width,
        .table_size =
            contents->line_table.length <= LONGEST_TABLE ? (uint32_t)contents->line_table.length : 0,
        .name_width = (uint8_t)contents->name.width,
        .file_width = (uint8_t)contents->file.width,
        .name_cut = contents->name.length > LONGEST_NAME,
    };
    struct cpython_objects objects = {walk->runtime, walk->memory};
    code_parts_find(&objects, code, contents, &out->parts);
    out->parts.is_excerpt = out->parts.text_key && was_sent && was_sent(out->parts.text_key);
    out->parts_size = code_parts_measure(&objects, &out->parts);
    return sizeof out->header + out->header.name_size + out->header.file_size + out->header.table_size +
           out->parts_size;
}

bool code_record_write(const struct cpython_walk *walk, struct code_record *record, void *out)
{
    struct wire_code *header = &record->header;
    char *name = (char *)out + sizeof *header, *file = name + header->name_size;
    struct cpython_memory *memory = walk->memory;
    bool whole = memory->read(memory, CPYTHON_OWN, record->contents.name.address, name, header->name_size) &&
                 memory->read(memory, CPYTHON_OWN, record->contents.file.address, file, header->file_size) &&
                 memory->read(memory, CPYTHON_OWN, record->contents.line_table.address,
                              file + header->file_size, header->table_size);
    if (whole && record->parts_size)
        whole = code_parts_write(&(struct cpython_objects){walk->runtime, memory}, &record->parts,
                                 file + header->file_size + header->table_size, record->parts_size);
    header->identity = whole ? header->identity : 0;
    memcpy(out, header, sizeof *header);
    return whole;
}

bool code_record_refine(const struct cpython_walk *walk, struct code_record *record)
{
    const struct code_parts *parts = &record->parts;
    if (!parts->found.lines.count || parts->code.version)
        return false;
    record->header.identity =
        cpython_refine_identity(walk->runtime, walk->memory, &parts->code, record->header.identity);
    return true;
}
