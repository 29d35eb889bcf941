#include "common/base/installation.h"

#include "common/base/numbers.h"
#include "common/base/text.h"

// "/site-packages/" and "/dist-packages/" both end in this.
#define END_OF_PACKAGES_FOLDER "-packages/"

const char *installation_relative_path(const char *path)
{
    const char *rest = NULL;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        bool packages =
            text_starts_with(slash, "/site-packages/") || text_starts_with(slash, "/dist-packages/");
        bool is_lib = text_starts_with(slash, "/lib/") || text_starts_with(slash, "/lib64/");
        const char *folder = is_lib ? strchr(slash + 1, '/') + 1 : "";
        bool is_standard_library =
            text_starts_with(folder, "python3.") || text_starts_with(folder, "python2.");
        if (packages)
            rest = strchr(slash + 1, '/') + 1;
        else if (is_standard_library && strchr(folder, '/'))
            rest = strchr(folder, '/') + 1;
    }
    return rest;
}

bool installation_is_standard_library(const char *path)
{
    const char *rest = installation_relative_path(path);
    if (!rest)
        return text_starts_with(path, "<frozen ");
    return !text_starts_with(rest - strlen(END_OF_PACKAGES_FOLDER), END_OF_PACKAGES_FOLDER);
}

static bool contains_any(const char *path, const char *const *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(path, parts[i]))
            return true;
    return false;
}

bool installation_is_system_source(const char *path)
{
    static const char *const folders[] = {"/usr/include/",     "/include/c++/",     "/lib/gcc/",
                                          "/lib/clang/",       "/include/python3.", "/include/python2.",
                                          "/.cargo/registry/", "/lib/rustlib/"};
    return text_starts_with(path, "/rustc/") || contains_any(path, folders, COUNT_OF(folders));
}

// TorchInductor's cache can be in any folder, but its files have names like "xy/cxy….py". After the "c" comes
// a hash in base 32.
static bool has_name_of_inductor_file(const char *path)
{
    enum { HASH_LENGTH = 51, FOLDER_LENGTH = 2 };
    const char *name = text_file_name(path);
    if (name - path <= FOLDER_LENGTH || *name != 'c')
        return false;
    const char *hash = name + 1;
    const char *folder = name - 1 - FOLDER_LENGTH;
    return strspn(hash, "abcdefghijklmnopqrstuvwxyz234567") == HASH_LENGTH &&
           strncmp(folder, hash, FOLDER_LENGTH) == 0;
}

bool installation_is_compiler_cache(const char *path)
{
    static const char *const parts[] = {"/torchinductor_", "/torch_compile_cache/", "/.triton/cache/",
                                        "/__autograph_generated_file"};
    return contains_any(path, parts, COUNT_OF(parts)) || has_name_of_inductor_file(path);
}
