#include "record/stacks/library_names.h"

#include "common/base/numbers.h"
#include "native/symbols/compressed_sections.h"
#include "native/symbols/debug_file.h"

static void warn_unreadable(struct catalog *catalog, const struct named_library *library,
                            const struct error *err)
{
    catalog_warn(catalog, "debug_info_unreadable", "Some names or source lines of %s are missing: %s.",
                 library->path, err->message);
}

static void find_entry_points(struct library_names *names)
{
    if (names->image && !names->has_entry_points)
        entry_points_init(&names->entry_points, names->image);
    names->has_entry_points = true;
}

void library_names_open(struct library_names *names, const struct named_library *library)
{
    if (names->image)
        return;
    names->image = image_reopen(library->image);
    if (!names->image)
        return;
    if (library->origin == ORIGIN_INTERPRETER) {
        built_in_modules_init(&names->built_in, names->image);
        // It exports the PyInit functions of those modules, but is no extension.
        names->has_entry_points = true;
    } else if (!image_section(names->image, ".symtab")) {
        find_entry_points(names);
    }
}

void library_names_load(struct library_names *names, const struct named_library *library,
                        const text_vec *search_dirs, struct catalog *catalog)
{
    names->loaded = true;
    library_names_open(names, library);
    if (!names->image)
        return;
    if (!debug_info_is_in(names->image))
        names->debug_file = debug_file_find(names->image, library->path, search_dirs);
    struct error err;
    if (!names->debug_file && !compressed_sections_open_symbols(names->image, &names->debug_file, &err))
        warn_unreadable(catalog, library, &err);
    symbol_table_add(&names->symbols, names->image);
    if (names->debug_file)
        symbol_table_add(&names->symbols, names->debug_file);
    symbol_table_sort(&names->symbols);
}

void library_names_add_download(struct library_names *names, struct image *file, struct image *supplement)
{
    names->downloaded = file;
    names->supplement = supplement;
    symbol_table_add(&names->symbols, file);
    symbol_table_sort(&names->symbols);
}

struct image *library_names_dwarf_file(const struct library_names *names)
{
    struct image *const files[] = {names->image, names->debug_file, names->downloaded};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i] && debug_info_is_in(files[i]))
            return files[i];
    return NULL;
}

void library_names_read_dwarf(struct library_names *names, const struct named_library *library,
                              struct catalog *catalog)
{
    struct image *file = library_names_dwarf_file(names);
    struct error err;
    if (!compressed_sections_expand(file, &err) ||
        (names->supplement && !compressed_sections_expand(names->supplement, &err))) {
        warn_unreadable(catalog, library, &err);
        return;
    }
    names->debug_info = debug_info_open(file);
    if (names->debug_info && names->supplement)
        debug_info_set_supplement(names->debug_info, names->supplement);
}

void library_names_scopes(struct library_names *names, const struct named_library *library,
                          struct catalog *catalog, uint64_t address, source_scope_vec *out)
{
    bool had_problem = debug_info_problem(names->debug_info) != NULL;
    debug_info_scopes(names->debug_info, address, out);
    if (!had_problem && debug_info_problem(names->debug_info))
        warn_unreadable(catalog, library, debug_info_problem(names->debug_info));
}

const char *library_names_entry_point(struct library_names *names, uint64_t start)
{
    find_entry_points(names);
    return entry_points_find(&names->entry_points, start);
}

void library_names_fini(struct library_names *names)
{
    debug_info_free(names->debug_info);
    entry_points_fini(&names->entry_points);
    built_in_modules_fini(&names->built_in);
    symbol_table_fini(&names->symbols);
    image_free(names->supplement);
    image_free(names->downloaded);
    image_free(names->debug_file);
    image_free(names->image);
}
