#include "store/file/packages.h"

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/installation.h"
#include "common/base/text.h"

// The first part of "numpy/linalg/a.py", "numpy.libs/libb.so" or "six.py". An egg is a folder around those.
static char *top_level_name(const char *relative_path)
{
    const char *egg = strstr(relative_path, ".egg/");
    const char *name = egg ? egg + strlen(".egg/") : relative_path;
    return alloc_copy(name, strcspn(name, "./"));
}

char *package_from_path(const char *path, enum frame_kind kind, enum frame_origin origin)
{
    const char *installed = installation_relative_path(path);
    if (kind == FRAME_MARKER)
        return alloc_text("");
    if (origin == ORIGIN_AGENT)
        return alloc_text(PACKAGE_PLAIT);
    if (origin == ORIGIN_INTERPRETER)
        return alloc_text(PACKAGE_INTERPRETER);
    if (installation_is_standard_library(path))
        return alloc_text(PACKAGE_STANDARD_LIBRARY);
    if (installed)
        return top_level_name(installed);
    if (origin == ORIGIN_USER)
        return alloc_text(PACKAGE_USER);
    bool is_generated = kind != FRAME_NATIVE || installation_is_compiler_cache(path);
    return alloc_text(is_generated ? PACKAGE_GENERATED : PACKAGE_SYSTEM);
}

// Whether the pattern matches "a.b.c", "a.b" or "a".
static bool matches_module_or_parent(const char *pattern, const char *module)
{
    SCOPED(drop_memory) char *name = alloc_text(module);
    while (!text_matches(pattern, name)) {
        char *last_dot = strrchr(name, '.');
        if (!last_dot)
            return false;
        *last_dot = '\0';
    }
    return true;
}

// The pattern names a file or a folder. Unless it is absolute, it may begin at any folder of the path.
static bool matches_path(const char *pattern, const char *path)
{
    if (text_starts_with(pattern, "./"))
        pattern += strlen("./");
    SCOPED(drop_memory) char *file = alloc_printf("%s%s", *pattern == '/' ? "" : "*/", pattern);
    SCOPED(drop_memory) char *folder = alloc_printf("%s%s*", file, text_ends_with(file, "/") ? "" : "/");
    return text_matches(file, path) || text_matches(folder, path);
}

bool user_code_matches(const char *pattern, const struct code_identity *code)
{
    if (code->kind == FRAME_MARKER)
        return false;
    if (strchr(pattern, '/'))
        return matches_path(pattern, code->file) || matches_path(pattern, code->library);
    // A console script often has the name of its package.
    if (strcmp(code->package, PACKAGE_LAUNCHER) == 0)
        return false;
    return text_matches(pattern, code->package) || matches_module_or_parent(pattern, code->module);
}

enum frame_origin user_code_origin(const text_vec *patterns, const struct code_identity *code)
{
    // A package's library also holds functions from the system's headers.
    if (!patterns->count || code->origin != ORIGIN_LIBRARY || installation_is_system_source(code->file))
        return code->origin;
    vec_each (pattern, patterns)
        if (user_code_matches(*pattern, code))
            return ORIGIN_USER;
    return code->origin;
}
