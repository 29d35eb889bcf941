#include "native/symbols/paths.h"

#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/installation.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "native/symbols/source_archive.h"

#define FROZEN "<frozen "

static bool is_link(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}

char *path_resolve(const char *folder, const char *path)
{
    SCOPED(drop_memory)
    char *joined = folder && *folder && *path != '/' ? alloc_printf("%s/%s", folder, path) : alloc_text(path);
    if (*joined != '/')
        return MOVE(joined);
    buffer out = {0};
    for (const char *part = joined + strspn(joined, "/"); *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        bool goes_up = length == 2 && text_starts_with(part, "..");
        if (goes_up && out.count && !text_ends_with(out.at, "/..") && !is_link(out.at)) {
            out.count = (size_t)(strrchr(out.at, '/') - out.at);
            out.at[out.count] = '\0';
        } else if (length != 1 || *part != '.') {
            buffer_printf(&out, "/%.*s", (int)length, part);
        }
        part += length;
    }
    if (!out.count)
        buffer_add_text(&out, "/");
    return out.at;
}

bool path_is_python_library(const char *path)
{
    return text_starts_with(path, FROZEN) || installation_relative_path(path) ||
           installation_is_compiler_cache(path);
}

static bool has_sibling(const char *path, size_t folder_length, const char *name)
{
    SCOPED(drop_memory) char *sibling = alloc_printf("%.*s%s", (int)folder_length, path, name);
    return access(sibling, F_OK) == 0;
}

bool path_is_native_library(const char *path)
{
    static const char *const system[] = {
        "/usr/lib", "/usr/bin/", "/usr/sbin/",  "/usr/local/lib", "/usr/local/cuda", "/lib/", "/lib64/",
        "/bin/",    "/sbin/",    "/nix/store/", "/opt/intel/",    "/opt/rocm",       "["};
    for (size_t i = 0; i < COUNT_OF(system); i++)
        if (text_starts_with(path, system[i]))
            return true;
    if (installation_relative_path(path) || installation_is_system_source(path) ||
        installation_is_compiler_cache(path) || strstr(path, "/bin/python"))
        return true;
    // Otherwise it may be in a conda environment, or a library in a virtual environment.
    size_t folder_length = (size_t)(text_file_name(path) - path);
    if (has_sibling(path, folder_length, "../conda-meta"))
        return true;
    return strstr(path, "/lib/lib") && has_sibling(path, folder_length, "../pyvenv.cfg");
}

size_t path_script_suffix_length(const char *path)
{
    static const char *const suffixes[] = {".py", ".pyz"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (text_ends_with(path, suffixes[i]))
            return strlen(suffixes[i]);
    return 0;
}

bool path_is_installed_command(const char *path)
{
    size_t folder_length = (size_t)(text_file_name(path) - path);
    SCOPED(drop_memory) char *folder = alloc_copy(path, folder_length);
    if (strcmp(folder, "/usr/bin/") == 0 || strcmp(folder, "/usr/sbin/") == 0)
        return true;
    return text_ends_with(folder, "/bin/") && (has_sibling(path, folder_length, "../pyvenv.cfg") ||
                                               has_sibling(path, folder_length, "../conda-meta"));
}

const char *path_within_packages(const char *path)
{
    const char *start = text_file_name(path);
    while (start > path + 1 && has_sibling(path, (size_t)(start - path), "__init__.py"))
        for (start--; start > path && start[-1] != '/';)
            start--;
    return start;
}

char *path_python_module(const char *path)
{
    if (text_starts_with(path, FROZEN))
        return alloc_copy(path + strlen(FROZEN), strcspn(path + strlen(FROZEN), ">"));
    if (*path == '<')
        return alloc_text(path);
    const char *relative = source_archive_member(-1, path);
    if (!relative)
        relative = installation_relative_path(path);
    char *module = alloc_text(relative ? relative : path_within_packages(path));
    if (text_ends_with(module, "/__init__.py"))
        *strrchr(module, '/') = '\0';
    else if (text_ends_with(module, ".py") || text_ends_with(module, ".pyw"))
        *strrchr(module, '.') = '\0';
    for (char *slash = strchr(module, '/'); slash; slash = strchr(slash, '/'))
        *slash = '.';
    return module;
}
