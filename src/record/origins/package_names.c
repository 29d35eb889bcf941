#include "record/origins/package_names.h"

#include <glob.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/installation.h"
#include "common/base/text.h"
#include "native/symbols/paths.h"

enum { LARGEST_METADATA = 16 << 20 };

// The site-packages folder around the file, with a slash at its end. NULL if there is none.
static char *find_site_packages(const char *path)
{
    const char *rest = installation_relative_path(path);
    return rest && !installation_is_standard_library(path) ? alloc_copy(path, (size_t)(rest - path)) : NULL;
}

static bool is_package(const char *site_packages, const char *name)
{
    SCOPED(drop_memory) char *path = alloc_printf("%s%s/__init__.py", site_packages, name);
    return access(path, F_OK) == 0;
}

// Reads a file from the folder in which an installer describes a distribution, which is what pip installs.
static bool read_metadata(const char *site_packages, const char *distribution, const char *file, buffer *out)
{
    SCOPED(drop_memory)
    char *pattern = alloc_printf("%s%s-*.dist-info/%s", site_packages, distribution, file);
    SCOPED(globfree) glob_t found = {0};
    return glob(pattern, 0, NULL, &found) == 0 && buffer_add_file(out, found.gl_pathv[0], LARGEST_METADATA);
}

// "sklearn" for "scikit_learn". NULL if it is not known. Each line of RECORD begins with an installed file.
static char *first_package_of_distribution(const char *site_packages, const char *distribution)
{
    SCOPED(drop_vec) buffer record = {0};
    if (!read_metadata(site_packages, distribution, "RECORD", &record))
        return NULL;
    for (const char *line = buffer_text(&record); *line; line += strspn(line, "\n")) {
        size_t length = strcspn(line, "/\n");
        if (text_starts_with(line + length, "/__init__.py,"))
            return alloc_copy(line, length);
        line += strcspn(line, "\n");
    }
    return NULL;
}

// "_pytest" is a part of pytest, and "_cffi_backend" of cffi. NULL if no such package is installed.
static char *public_package(const char *site_packages, const char *private_name)
{
    SCOPED(drop_memory) char *name = alloc_text(private_name + strspn(private_name, "_"));
    while (!is_package(site_packages, name)) {
        char *last_word = strrchr(name, '_');
        if (!last_word)
            return NULL;
        *last_word = '\0';
    }
    return MOVE(name);
}

// A wheel keeps the libraries that it bundles in a folder named after its distribution, such as
// "pillow.libs".
static bool is_bundled(const char *path, const char *top_level_name)
{
    SCOPED(drop_memory) char *folder = alloc_printf("%s.libs/", top_level_name);
    return text_starts_with(installation_relative_path(path), folder);
}

// NULL if the name that the path gives is already the one that programs import.
static char *imported_name(const char *site_packages, const char *path, const char *top_level_name)
{
    if (is_bundled(path, top_level_name) && !is_package(site_packages, top_level_name))
        return first_package_of_distribution(site_packages, top_level_name);
    return *top_level_name == '_' ? public_package(site_packages, top_level_name) : NULL;
}

// The outermost folder with an __init__.py around the file. NULL if there is none.
static char *package_in_source_tree(const char *path)
{
    const char *rest = path_within_packages(path);
    return *path == '/' && strchr(rest, '/') ? alloc_copy(rest, strcspn(rest, "/")) : NULL;
}

char *package_name_of_file(const char *path, enum frame_kind kind, enum frame_origin origin)
{
    SCOPED(drop_memory) char *by_path = package_from_path(path, kind, origin);
    SCOPED(drop_memory) char *site_packages = find_site_packages(path);
    char *better = NULL;
    if (site_packages)
        better = imported_name(site_packages, path, by_path);
    else if (origin == ORIGIN_USER)
        better = package_in_source_tree(path);
    return better ? better : MOVE(by_path);
}

struct entry_search {
    const char *module;
    bool is_found;
};

// These functions make a module: in Python 3, from 3.15 on, and in Python 2.
static void note_entry_point(void *context, const char *name, const Elf64_Sym *symbol)
{
    static const char *const prefixes[] = {"PyInit_", "PyModExport_", "init"};
    struct entry_search *search = context;
    (void)symbol;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(name, prefixes[i]) && strcmp(name + strlen(prefixes[i]), search->module) == 0)
            search->is_found = true;
}

static bool is_extension(const char *file_name, const char *stem, const struct image *image)
{
    const char *suffix = file_name + strlen(stem);
    if (strcmp(suffix, ".so") != 0)
        return text_matches(".cpython-*.so", suffix) || text_matches(".abi3*.so", suffix);
    struct entry_search search = {.module = stem};
    image_each_symbol(image, SHT_DYNSYM, note_entry_point, &search);
    return search.is_found;
}

char *module_name_of_library(const char *path, const struct image *image)
{
    const char *file_name = text_file_name(path);
    SCOPED(drop_memory) char *stem = alloc_copy(file_name, strcspn(file_name, "."));
    if (!is_extension(file_name, stem, image))
        return alloc_text(file_name);
    if (installation_is_standard_library(path)) // its folder, lib-dynload, is no package
        return MOVE(stem);
    SCOPED(drop_memory) char *as_source = alloc_printf("%.*s%s.py", (int)(file_name - path), path, stem);
    return path_python_module(as_source);
}

bool library_is_editable(const char *path)
{
    SCOPED(drop_memory) char *site_packages = find_site_packages(path);
    if (!site_packages)
        return false;
    SCOPED(drop_memory) char *name = package_from_path(path, FRAME_NATIVE, ORIGIN_LIBRARY);
    SCOPED(drop_vec) buffer source = {0};
    if (is_package(site_packages, name) || !read_metadata(site_packages, name, "direct_url.json", &source))
        return false;
    return strstr(buffer_text(&source), "\"editable\": true") || strstr(source.at, "\"editable\":true");
}
