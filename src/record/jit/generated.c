#include "record/jit/generated.h"

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "native/instructions/arithmetic.h"
#include "native/unwind/cfi.h"
#include "record/jit/naming.h"

enum { MOST_UNNAMED = 1 << 16 };

void generated_init(struct generated *code, struct recording *recording, pid_t pid, pid_t own_pid)
{
    *code = (struct generated){.recording = recording};
    perf_map_init(&code->perf_map, pid, own_pid);
}

// `record` is followed by a NUL.
static bool take_function(struct generated *code, char *record, size_t size)
{
    const struct wire_jit_function *header = (const struct wire_jit_function *)record;
    if (size < sizeof *header || header->line_count > (size - sizeof *header) / sizeof(struct wire_jit_line))
        return false;
    struct jit_function function = {
        header->address, header->address + header->size,
        .lines = {(struct wire_jit_line *)(record + sizeof *header), header->line_count, 0}};
    function.name = (char *)(function.lines.at + function.lines.count);
    function.module = MIN(function.name + strlen(function.name) + 1, record + size);
    function.file = MIN(function.module + strlen(function.module) + 1, record + size);
    jit_regions_add_function(&code->regions, &function, header->is_inlined);
    return true;
}

static void take_file(struct generated *code, const struct wire_jit_object *header, const char *path)
{
    struct stat file;
    struct library *library =
        stat(path, &file) == 0 ? library_find(code->recording, path, file.st_ino, &path, 1) : NULL;
    if (library)
        jit_regions_add_library(&code->regions, header->address, header->address + header->size, library);
    else
        jit_regions_add_function(&code->regions,
                                 &(struct jit_function){header->address,
                                                        header->address + header->size,
                                                        "[generated code]",
                                                        (char *)text_file_name(path),
                                                        "",
                                                        {0}},
                                 false);
}

static bool take_object(struct generated *code, const char *record, size_t size)
{
    const struct wire_jit_object *header = (const struct wire_jit_object *)record;
    if (size < sizeof *header ||
        header->section_count > (size - sizeof *header) / sizeof(struct wire_jit_section))
        return false;
    const struct wire_jit_section *sections = (const struct wire_jit_section *)(header + 1);
    const char *rest = (const char *)(sections + header->section_count);
    if (header->address) {
        take_file(code, header, rest);
        return true;
    }
    SCOPED(drop_jit_object)
    struct jit_object *object = jit_object_new(rest, MIN(header->size, (size_t)(record + size - rest)),
                                               sections, header->section_count);
    if (object)
        jit_regions_add_object(&code->regions, object);
    return true;
}

bool generated_take(struct generated *code, const struct ring_record *record)
{
    SCOPED(drop_memory) char *copy = alloc_copy(record->payload, record->size);
    return record->kind == WIRE_JIT_FUNCTION ? take_function(code, copy, record->size)
                                             : take_object(code, copy, record->size);
}

static bool read_perf_map(struct generated *code)
{
    if (!perf_map_read(&code->perf_map, &code->regions))
        return false;
    size_t kept = 0;
    vec_each (unnamed, &code->unnamed) {
        const struct jit_region *region = jit_regions_find(&code->regions, unnamed->address);
        if (region && region->functions.count)
            jit_name(code->recording, &code->regions, region, unnamed->address, unnamed->location);
        else
            code->unnamed.at[kept++] = *unnamed;
    }
    code->unnamed.count = kept;
    return true;
}

// A perf map has only names, so whatever else is said of the same code comes after it.
bool generated_refresh(struct generated *code, pid_t reading_tid)
{
    bool has_news = read_perf_map(code);
    return gdb_lists_read(&code->gdb, reading_tid, &code->regions) || has_news;
}

bool generated_rule(struct generated *code, uint64_t address, struct unwind_rule *out)
{
    const struct jit_region *region = jit_regions_find(&code->regions, address);
    if (!region || !region->object)
        return false;
    jit_object_read(region->object);
    return unwind_rule_from_cfi(region->object->cfi, address, out);
}

location_id generated_location(struct generated *code, const struct code_reader *reader, uint64_t address,
                               bool interrupted)
{
    struct catalog *catalog = code->recording->catalog;
    struct jit_region *region = jit_regions_find(&code->regions, address);
    struct idmap *known = region ? &region->locations : &code->unnamed_by_address;
    bool is_one_too_many = !region && known->count >= MOST_UNNAMED;
    uint64_t key = address << 1 | interrupted;
    location_id location = idmap_get(known, key);
    if (!location && is_one_too_many) { // all further addresses share one location
        key = 0;
        location = idmap_get(known, key);
    }
    if (location)
        return location;
    location = catalog_address(catalog, 0, 0,
                               interrupted && !is_one_too_many ? arithmetic_at(reader, address, true) : 0);
    idmap_put(known, key, location);
    if (region)
        jit_name(code->recording, &code->regions, region, address, location);
    else
        jit_name_unknown(catalog, location);
    if (!region && !is_one_too_many)
        vec_push(&code->unnamed, {address, location});
    return location;
}

void generated_finish(struct generated *code)
{
    if (code->unnamed.count)
        read_perf_map(code);
}

void generated_fini(struct generated *code)
{
    jit_regions_fini(&code->regions);
    gdb_lists_fini(&code->gdb);
    drop_fd(&code->perf_map.fd);
    idmap_fini(&code->unnamed_by_address);
    vec_fini(&code->unnamed);
}
