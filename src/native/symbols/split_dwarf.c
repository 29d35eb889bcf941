#include "native/symbols/split_dwarf.h"

#include <dwarf.h>
#include <libgen.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "native/symbols/compressed_sections.h"

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static char *join(const char *folder, const char *path)
{
    return *path == '/' ? alloc_text(path) : alloc_printf("%s/%s", folder, path);
}

// libdw would wait for ever on a pipe, and expand whatever is compressed.
static bool is_safe_to_open(const char *path, struct error *err)
{
    SCOPED(drop_image) struct image *file = image_open(path);
    if (!file)
        return error_set(err, "%s is no ELF file that plait can read", path);
    return compressed_sections_are_plausible(file, err) || error_prefix(err, "%s", path);
}

bool split_dwarf_find_unit(const struct image *image, Dwarf_Die *unit, Dwarf_Die *out, struct error *err)
{
    *out = *unit;
    const char *name = text_attribute(unit, DW_AT_dwo_name);
    if (!name)
        name = text_attribute(unit, DW_AT_GNU_dwo_name);
    if (!name || !image->path)
        return true;

    // libdw looks beside the library, and then in the folder in which the unit was compiled.
    SCOPED(drop_memory) char *library = realpath(image->path, NULL);
    const char *library_folder = library ? dirname(library) : "";
    const char *compiled_in = text_attribute(unit, DW_AT_comp_dir);
    SCOPED(drop_memory) char *build_folder = join(library_folder, compiled_in ? compiled_in : ".");
    const char *const folders[] = {library_folder, build_folder};
    bool has_file = false;
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        SCOPED(drop_memory) char *path = join(folders[i], name);
        if (access(path, F_OK) != 0)
            continue;
        if (!is_safe_to_open(path, err))
            return false;
        has_file = true;
    }

    Dwarf_Die split;
    if (dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) == 0 && split.addr) {
        *out = split;
        return true;
    }
    return !has_file || error_set(err, "a .dwo file is of another build, or libdw cannot read it");
}
