#include "store/read/function_homes.h"

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "store/file/packages.h"

// A merged result's locations need not name their libraries. Its functions then have a file's name as their
// module.
static void find_libraries_by_name(struct result *result)
{
    SCOPED(idmap_fini) struct idmap by_name = {0};
    for (size_t i = 0; i < result->module_paths.count; i++) {
        const char *name = intern_text(&result->texts, text_file_name(result->module_paths.at[i]));
        idmap_put(&by_name, (uintptr_t)name, (uint32_t)i + 1);
    }
    vec_each (function, &result->functions) {
        if (function->library || function->kind != FRAME_NATIVE)
            continue;
        uint32_t place = idmap_get(&by_name, (uintptr_t)function->module);
        function->library = place ? result->module_paths.at[place - 1] : NULL;
    }
}

static char *find_package(const struct result *result, const struct result_function *function)
{
    if (function->kind != FRAME_NATIVE)
        return package_from_path(result->files.at[function->file], function->kind, function->origin);
    // In a file without packages, only a module that is built into the interpreter has a name of its own.
    const char *library = function->library ? function->library : "";
    if (strcmp(function->module, text_file_name(library)) != 0 && !strstr(function->module, ".so"))
        return alloc_text(PACKAGE_STANDARD_LIBRARY);
    return package_from_path(library, function->kind, function->origin);
}

void function_homes_complete(struct result *result)
{
    find_libraries_by_name(result);
    vec_each (function, &result->functions) {
        if (function->package && *function->package)
            continue;
        SCOPED(drop_memory) char *package = find_package(result, function);
        function->package = intern_text(&result->texts, package);
    }
}
