#include "analysis/diff/matching.h"

#include <ctype.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "native/symbols/entry_points.h"

static bool is_named_after_file(const struct result_function *function)
{
    return function->kind == FRAME_NATIVE &&
           (text_ends_with(function->module, ".so") || strstr(function->module, ".so."));
}

// One file is one module, though a result may know it only as a library. This finds the longest imported name
// that the end of its path spells, as "a/b/c.so" spells "b.c". NULL if neither result has one.
static char *imported_name_of_library(const struct matching *matching, const char *path)
{
    const char *file_name = text_file_name(path);
    SCOPED(drop_memory) char *dotted = alloc_copy(path, (size_t)(file_name - path) + strcspn(file_name, "."));
    for (char *slash = strchr(dotted, '/'); slash; slash = strchr(slash, '/'))
        *slash = '.';
    for (const char *dot = strchr(dotted, '.'); dot; dot = strchr(dot + 1, '.'))
        if (interned_id(&matching->imported_names, dot + 1, strlen(dot + 1)))
            return alloc_text(dot + 1);
    return NULL;
}

// "libgomp-a34b3233.so.1.0.0" is "libgomp", and "_core.cpython-312-x86_64-linux-gnu.so" is "_core".
static char *module_without_version(const struct matching *matching, const struct result_function *function)
{
    const char *module = function->module;
    if (function->origin == ORIGIN_INTERPRETER && function->kind == FRAME_NATIVE)
        return alloc_text("python");
    if (!is_named_after_file(function))
        return alloc_text(module);
    char *imported_name = function->library ? imported_name_of_library(matching, function->library) : NULL;
    if (imported_name)
        return imported_name;
    size_t length = strcspn(module, ".");
    for (;;) {
        const char *dash = memrchr(module, '-', length);
        bool ends_in_hash = dash && dash + 1 + strspn(dash + 1, "0123456789abcdef") == module + length;
        if (!ends_in_hash)
            break;
        length = (size_t)(dash - module);
    }
    return alloc_copy(module, length);
}

// Appends the name without any address in it, since those change between builds.
static void add_without_address(buffer *out, const char *name)
{
    const char *address = strstr(name, ENTRY_POINT_ADDRESS);
    if (!address) {
        buffer_add_text(out, name);
        return;
    }
    const char *digits = address + strlen(ENTRY_POINT_ADDRESS);
    buffer_printf(out, "%.*s%s", (int)(address - name), name, digits + strspn(digits, "0123456789abcdef"));
}

// All code without symbols that works under one named function of one library counts as one function:
// "[0x1fe10 under compress]" is "[unnamed code under compress]", and "libz.so+0x1fe10" is "[unnamed code]".
static char *name_in_any_build(const struct result_function *function)
{
    if (function->kind != FRAME_NATIVE)
        return alloc_text(function->name);
    const char *under = text_starts_with(function->name, "[0x") ? strstr(function->name, " under ") : NULL;
    if (!under && strstr(function->name, "+0x"))
        return alloc_text("[unnamed code]");
    buffer name = {0};
    buffer_add_text(&name, under ? "[unnamed code" : "");
    add_without_address(&name, under ? under : function->name);
    return name.at;
}

static struct function_key key_of(struct matching *matching, const struct result_function *function)
{
    SCOPED(drop_memory) char *module = module_without_version(matching, function);
    SCOPED(drop_memory) char *name = name_in_any_build(function);
    return (struct function_key){intern_text(&matching->texts, name), intern_text(&matching->texts, module)};
}

static bool is_users(const struct result *result, size_t function)
{
    return result->functions.at[function].origin == ORIGIN_USER &&
           result->functions.at[function].kind != FRAME_MARKER;
}

struct pairing {
    const char *modules[SIDE_COUNT];
};

// Two modules that may be the same one.
struct candidate {
    struct pairing pairing;
    size_t shared; // the number of function names that they have in common
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = COMPARE(b->shared, a->shared);
    for (enum side side = BASE; !order && side < SIDE_COUNT; side++)
        order = strcmp(a->pairing.modules[side], b->pairing.modules[side]);
    return order;
}

// The user's functions in modules that the other result lacks, each once.
static void find_unmatched(const struct matching *matching, const struct result *result, enum side side,
                           struct interner *out)
{
    SCOPED(idmap_fini) struct idmap others = {0};
    vec_each (key, &matching->keys[!side])
        idmap_put(&others, (uintptr_t)key->module, 1);
    for (size_t i = 0; i < matching->keys[side].count; i++)
        if (is_users(result, i) && !idmap_get(&others, (uintptr_t)matching->keys[side].at[i].module))
            intern(out, &matching->keys[side].at[i], sizeof(struct function_key), NULL);
}

// Gives the base's functions the module's new name, pairing first the modules that share the most functions.
static void pair_modules(struct matching *matching, struct result *const results[SIDE_COUNT])
{
    enum { MOST_UNMATCHED = 4096 };
    SCOPED(interner_fini) struct interner old = {0}, fresh = {0}, pairings = {0};
    SCOPED(drop_vec) VEC(struct candidate) candidates = {0};
    find_unmatched(matching, results[BASE], BASE, &old);
    find_unmatched(matching, results[NEW], NEW, &fresh);
    for (size_t i = 0; i < MIN(old.entries.count, MOST_UNMATCHED); i++) {
        for (size_t j = 0; j < MIN(fresh.entries.count, MOST_UNMATCHED); j++) {
            const struct function_key *a = old.entries.at[i].bytes, *b = fresh.entries.at[j].bytes;
            if (a->name != b->name)
                continue;
            struct pairing pairing = {{a->module, b->module}};
            struct candidate *candidate =
                vec_slot(&candidates, intern(&pairings, &pairing, sizeof pairing, NULL) - 1);
            *candidate = (struct candidate){pairing, candidate->shared + 1};
        }
    }
    vec_sort(&candidates, compare_candidates);
    SCOPED(idmap_fini) struct idmap paired = {0};
    vec_each (candidate, &candidates) {
        const char *const *modules = candidate->pairing.modules;
        if (idmap_get(&paired, (uintptr_t)modules[BASE]) || idmap_get(&paired, (uintptr_t)modules[NEW]))
            continue;
        idmap_put(&paired, (uintptr_t)modules[BASE], 1);
        idmap_put(&paired, (uintptr_t)modules[NEW], 1);
        vec_each (key, &matching->keys[BASE])
            if (key->module == modules[BASE])
                key->module = modules[NEW];
    }
}

static bool have_nothing_in_common(const struct matching *matching, struct result *const results[SIDE_COUNT])
{
    SCOPED(interner_fini) struct interner seen = {0};
    size_t counts[SIDE_COUNT] = {0};
    for (enum side side = BASE; side < SIDE_COUNT; side++) {
        for (size_t i = 0; i < matching->keys[side].count; i++) {
            const struct function_key *key = &matching->keys[side].at[i];
            bool has_own_name = isalpha((unsigned char)*key->name) || *key->name == '_'; // unlike <module>
            if (!is_users(results[side], i) || !has_own_name)
                continue;
            counts[side]++;
            if (side == BASE)
                intern(&seen, key, sizeof *key, NULL);
            else if (interned_id(&seen, key, sizeof *key))
                return false;
        }
    }
    return counts[BASE] && counts[NEW];
}

void matching_init(struct matching *out, struct result *const results[SIDE_COUNT])
{
    for (enum side side = BASE; side < SIDE_COUNT; side++)
        vec_each (function, &results[side]->functions)
            if (function->kind == FRAME_NATIVE && !is_named_after_file(function))
                intern_text(&out->imported_names, function->module);
    for (enum side side = BASE; side < SIDE_COUNT; side++)
        vec_each (function, &results[side]->functions)
            vec_push(&out->keys[side], key_of(out, function));
    pair_modules(out, results);
    out->have_nothing_in_common = have_nothing_in_common(out, results);
}

// A result can gain functions after matching_init, such as "[gc]", so those get their keys here.
struct function_key matching_key(struct matching *matching, enum side side, const struct result *result,
                                 function_id function)
{
    return function < matching->keys[side].count ? matching->keys[side].at[function]
                                                 : key_of(matching, &result->functions.at[function]);
}

void matching_fini(struct matching *matching)
{
    interner_fini(&matching->texts);
    interner_fini(&matching->imported_names);
    for (enum side side = BASE; side < SIDE_COUNT; side++)
        vec_fini(&matching->keys[side]);
}
