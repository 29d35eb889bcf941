#include "record/stacks/python_code.h"

#include <inttypes.h>
#include <limits.h>

#include "common/base/alloc.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/cpython/line_table.h"
#include "native/symbols/paths.h"
#include "native/symbols/source_archive.h"
#include "record/stacks/python_text.h"

struct python_code {
    function_id function; // 0 before its first frame
    file_id file;
    struct cpython_line_table lines;
    struct python_name name; // in its key
    char *class_module;      // only for a method that was generated for a class
    struct idmap locations;  // by instruction
};

static void add_python_text(const struct python_codes *codes, buffer *out, const unsigned char *characters,
                            size_t size, size_t width)
{
    if (cpython_has_trait(codes->minor, CPYTHON_IS_PYTHON_2)) // Python 2 has bytes, as the file system does
        buffer_add(out, characters, strnlen((const char *)characters, size));
    else
        python_text_add(out, characters, size, width);
}

// Up to 3.8 a script's own path is as it was typed, and any version keeps a relative entry of
// sys.path. The program may have changed directory since.
static char *full_path(const struct python_codes *codes, const char *file)
{
    if (*file == '/')
        return path_resolve(NULL, file);
    SCOPED(drop_memory) char *link = alloc_printf("/proc/%d/cwd", codes->pid);
    char current[PATH_MAX] = "";
    const char *folders[] = {codes->first_folder,
                             readlink(link, current, sizeof current - 1) > 0 ? current : NULL};
    for (size_t i = 0; i < COUNT_OF(folders) && *file && *file != '<'; i++) {
        SCOPED(drop_memory) char *path = path_resolve(folders[i], file);
        if (*path == '/' && (access(path, F_OK) == 0 || source_archive_member(-1, path)))
            return MOVE(path);
    }
    return alloc_text(file);
}

// A pickled function's globals name the file of its module. But the function may have been compiled from
// something else, or the file may have changed, so it counts only if its text matches.
static char *path_of_pickled(struct catalog *catalog, const struct python_codes *codes,
                             const struct dynamic_source *dynamic)
{
    SCOPED(drop_memory) char *path = full_path(codes, dynamic->module_file.at);
    SCOPED(drop_vec) buffer text = {0};
    bool matches = source_text_read(catalog_source_places(catalog), path, &text) &&
                   source_matches_code(text.at, &dynamic->traces);
    return matches ? MOVE(path) : NULL;
}

// The path that the code is shown under. A text from linecache is stored here, unless the file exists or
// the text is not the code's. `*has_text` tells whether it was.
static char *choose_path(struct catalog *catalog, const struct python_codes *codes, const char *file,
                         const struct dynamic_source *dynamic, bool *has_text)
{
    SCOPED(drop_memory)
    char *path = dynamic->module_file.count ? path_of_pickled(catalog, codes, dynamic) : NULL;
    if (!path)
        path = full_path(codes, file);
    SCOPED(drop_vec) buffer on_disk = {0};
    *has_text = dynamic->text.count && !source_text_read(catalog_source_places(catalog), path, &on_disk) &&
                source_matches_code(dynamic->text.at, &dynamic->traces);
    return alloc_text(catalog_path_of_text(catalog, path, *has_text ? dynamic->text.at : NULL));
}

// Whether one text can give several code objects with this name and first line, as it can for lambdas.
static bool can_share_its_line(const char *name)
{
    return text_ends_with(name, ">") || text_ends_with(name, "__annotate__");
}

// If a function has been compiled twice under one file name, linecache may have had a text for each, though
// both match the same one now. If they differ, one of them is not from that text. If they do not, the
// comments can still have differed. A notebook's cell is named after its text, and so is safe.
static void check_for_second_compilation(struct catalog *catalog, struct python_codes *codes,
                                         const char *name, const char *path,
                                         const struct dynamic_source *dynamic)
{
    if (can_share_its_line(name) || strstr(path, "/ipykernel_"))
        return;
    uint64_t key = hash_bytes((uint32_t)dynamic->traces.lines.first_line, path, strlen(path));
    key = hash_bytes(key, name, strlen(name));
    uint32_t earlier = idmap_get(&codes->traces_by_definition, key),
             present = code_traces_hash(&dynamic->traces);
    if (earlier) {
        bool differs = present && present != earlier;
        catalog_doubt_text(catalog, path, dynamic->text.at, differs ? DOUBT_ALL : DOUBT_COMMENTS);
    } else if (present) {
        idmap_put(&codes->traces_by_definition, key, present);
    }
}

// Turns "__create_fn__.<locals>.__init__" into "Order.__init__".
static void name_after_class(buffer *name, const char *class_name)
{
    const char *last_dot = strrchr(name->at, '.');
    SCOPED(drop_memory) char *method = alloc_text(last_dot ? last_dot + 1 : name->at);
    name->count = 0;
    buffer_printf(name, "%s.%s", class_name, method);
}

static struct python_code *new_code(struct recording *recording, const char *path, const char *class_module,
                                    struct cpython_line_table lines)
{
    struct python_code *code = NEW(struct python_code);
    code->file = catalog_file(recording->catalog, path);
    code->lines = lines;
    code->class_module = *class_module ? alloc_text(class_module) : NULL;
    python_origin_note_file(&recording->string_code, path);
    return code;
}

// This waits for the code's first frame. By then the files of its callers have come, which may tell whose it
// is.
static function_id add_function(struct recording *recording, const struct python_codes *codes,
                                const struct python_code *code)
{
    const char *name = code->name.name, *path = code->name.path;
    struct python_origin whose =
        python_origin_find(&recording->string_code, codes->pid, &codes->command, path, name);
    if (code->class_module)
        whose.origin = ORIGIN_LIBRARY;
    SCOPED(drop_memory)
    char *module = code->class_module ? alloc_text(code->class_module) : path_python_module(path);
    struct function_description function = {.name = name,
                                            .module = module,
                                            .file = path,
                                            .line = code->lines.first_line,
                                            .kind = FRAME_PYTHON,
                                            .origin = whose.origin,
                                            .package = whose.package};
    return catalog_function(recording->catalog, &function);
}

bool python_codes_add(struct recording *recording, struct python_codes *codes,
                      const struct ring_record *record)
{
    struct wire_code header;
    if (record->size < sizeof header)
        return false;
    memcpy(&header, record->payload, sizeof header);
    size_t parts_offset = sizeof header + header.name_size + header.file_size + header.table_size;
    if (parts_offset > record->size || header.name_width - 1U >= 4 || header.file_width - 1U >= 4)
        return false;
    if (!header.identity)
        return true;
    // A generated method is sent again if its class was not found at first.
    bool is_known = idmap_get(&codes->by_identity, header.identity) != 0;
    if (is_known && parts_offset == record->size)
        return true;

    const unsigned char *name_bytes = (const unsigned char *)record->payload + sizeof header;
    const unsigned char *file_bytes = name_bytes + header.name_size;
    SCOPED(drop_vec) buffer name = {0}, file = {0}, key = {0};
    add_python_text(codes, &name, name_bytes, header.name_size, header.name_width);
    if (header.name_cut)
        buffer_add_text(&name, "...");
    add_python_text(codes, &file, file_bytes, header.file_size, header.file_width);
    SCOPED(dynamic_source_fini)
    struct dynamic_source dynamic = {.traces = {.name = name.at,
                                                .lines = {file_bytes + header.file_size, header.table_size,
                                                          header.first_line, codes->minor}}};
    if (!dynamic_source_read((const unsigned char *)record->payload + parts_offset,
                             record->size - parts_offset, &codes->long_texts, &dynamic))
        return false;
    if (is_known && !dynamic.class_name.count) // the text that came first is the nearest to its compilation
        return true;
    bool has_text;
    SCOPED(drop_memory) char *path = choose_path(recording->catalog, codes, file.at, &dynamic, &has_text);
    const char *class_module = buffer_text(&dynamic.class_module);
    if (dynamic.class_name.count)
        name_after_class(&name, dynamic.class_name.at);

    // Workers that run the same program share one copy.
    bool may_be_in_command = *path == '<' && !path_is_python_library(path);
    buffer_add(&key, file_bytes + header.file_size, header.table_size);
    buffer_printf(&key, "%c%s%c%s%c%d %u %" PRIx64 " %s", '\0', name.at, '\0', path, '\0', header.first_line,
                  codes->minor, may_be_in_command ? codes->command.identity : 0, class_module);
    bool added;
    uint32_t id = intern(&recording->code_keys, key.at, key.count, &added);
    if (added) {
        struct cpython_line_table lines = {interned_at(&recording->code_keys, id).bytes, header.table_size,
                                           header.first_line, codes->minor};
        vec_push(&recording->codes, new_code(recording, path, class_module, lines));
        const char *kept_name =
            (const char *)interned_at(&recording->code_keys, id).bytes + header.table_size + 1;
        recording->codes.at[id - 1]->name =
            (struct python_name){kept_name, kept_name + strlen(kept_name) + 1, path_is_python_library(path)};
    }
    if (has_text && !is_known)
        check_for_second_compilation(recording->catalog, codes, name.at, path, &dynamic);
    idmap_put(&codes->by_identity, header.identity, id);
    return true;
}

location_id python_codes_locate(struct recording *recording, const struct python_codes *codes,
                                const struct cpython_frame *frame)
{
    uint32_t id = idmap_get(&codes->by_identity, frame->value);
    if (!id) // its record was lost
        return catalog_marker(recording->catalog, MARKER_UNKNOWN);
    struct python_code *code = recording->codes.at[id - 1];
    location_id location = idmap_get(&code->locations, (uint32_t)frame->instruction);
    if (!location) {
        if (!code->function)
            code->function = add_function(recording, codes, code);
        int32_t line =
            frame->instruction == CPYTHON_COMPILED ? 0 : cpython_line_at(&code->lines, frame->instruction);
        location = catalog_line(recording->catalog, code->function, code->file, line);
        idmap_put(&code->locations, (uint32_t)frame->instruction, location);
    }
    return location;
}

struct python_name python_codes_name(const struct recording *recording, const struct python_codes *codes,
                                     const struct cpython_frame *frame)
{
    uint32_t id = idmap_get(&codes->by_identity, frame->value);
    return id ? recording->codes.at[id - 1]->name : (struct python_name){"", "", false};
}

bool python_codes_know_package(const struct recording *recording, const char *module)
{
    SCOPED(drop_memory) char *folder = alloc_printf("-packages/%.*s", (int)strcspn(module, "."), module);
    vec_each (code, &recording->codes) {
        const char *found = strstr((*code)->name.path, folder);
        if (found && (found[strlen(folder)] == '/' || found[strlen(folder)] == '.'))
            return true;
    }
    return false;
}

bool python_codes_know_file(const struct recording *recording, const char *part_of_path)
{
    vec_each (code, &recording->codes)
        if (strstr((*code)->name.path, part_of_path))
            return true;
    return false;
}

void python_codes_fini(struct python_codes *codes)
{
    idmap_fini(&codes->by_identity);
    idmap_fini(&codes->traces_by_definition);
    idmap_fini(&codes->refinement_keys);
    long_texts_fini(&codes->long_texts);
    python_jit_fini(&codes->jit);
}

void python_codes_forget_all(struct recording *recording)
{
    vec_each (code, &recording->codes) {
        idmap_fini(&(*code)->locations);
        free((*code)->class_module);
        free(*code);
    }
    vec_fini(&recording->codes);
    interner_fini(&recording->code_keys);
    string_code_evidence_fini(&recording->string_code);
}
