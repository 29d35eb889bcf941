#include "store/read/nameless_code.h"

#include "common/base/alloc.h"
#include "common/base/cut_text.h"
#include "common/base/text.h"
#include "store/read/result.h"

// A C++ template's name can have many kilobytes, and all the code under it would repeat that.
enum { CALLER_NAME_ROOM = 256 };

enum role {
    IS_OTHER,
    IS_NAMELESS,
    IS_NAMED_CALLER, // nameless code can be named after it
};

// What has been added to the result. Each key is the id of an original and that of its named caller.
struct copies {
    struct idmap functions, locations;
};

static void copies_fini(struct copies *copies)
{
    idmap_fini(&copies->functions);
    idmap_fini(&copies->locations);
}

static bool is_nameless(const struct result_function *function)
{
    if (function->kind != FRAME_NATIVE || !text_starts_with(function->name, "[0x"))
        return false;
    const char *digits = function->name + strlen("[0x");
    return strcmp(digits + strspn(digits, "0123456789abcdef"), "]") == 0;
}

// Reports hide the interpreter's frames and plait's own by default, so those explain nothing.
static enum role role_of(const struct result_function *function)
{
    if (function->origin != ORIGIN_USER && function->origin != ORIGIN_LIBRARY)
        return IS_OTHER;
    if (is_nameless(function))
        return IS_NAMELESS;
    bool has_only_an_address = function->kind == FRAME_NATIVE && strstr(function->name, "+0x");
    bool has_name = *function->name && *function->name != '[' && !has_only_an_address;
    return has_name ? IS_NAMED_CALLER : IS_OTHER;
}

// "0x1fe10" for "[0x1fe10]". The caller frees it.
static char *address_of(const struct result_function *nameless)
{
    return alloc_copy(nameless->name + 1, strlen(nameless->name) - 2);
}

static function_id function_under(struct result *result, struct copies *copies, function_id nameless,
                                  function_id caller)
{
    uint64_t key = (uint64_t)nameless << 32 | caller;
    if (!idmap_get(&copies->functions, key)) {
        struct result_function copy = result->functions.at[nameless];
        SCOPED(drop_memory) char *address = address_of(&copy);
        const char *whole_name = result->functions.at[caller].name;
        char caller_name[CALLER_NAME_ROOM];
        cut_text_copy(caller_name, sizeof caller_name, whole_name, strnlen(whole_name, sizeof caller_name));
        SCOPED(drop_memory) char *name = alloc_printf("[%s under %s]", address, caller_name);
        copy.name = intern_text(&result->texts, name);
        idmap_put(&copies->functions, key, (uint32_t)result->functions.count);
        vec_push(&result->functions, copy);
    }
    return idmap_get(&copies->functions, key);
}

// The location `nameless` has one frame.
static location_id location_under(struct result *result, struct copies *copies, location_id nameless,
                                  function_id caller)
{
    uint64_t key = (uint64_t)nameless << 32 | caller;
    if (!idmap_get(&copies->locations, key)) {
        struct result_location copy = result->locations.at[nameless];
        struct result_frame frame = result->frames.at[copy.first_frame];
        frame.function = function_under(result, copies, frame.function, caller);
        copy.first_frame = (uint32_t)result->frames.count;
        vec_push(&result->frames, frame);
        idmap_put(&copies->locations, key, (uint32_t)result->locations.count);
        vec_push(&result->locations, copy);
    }
    return idmap_get(&copies->locations, key);
}

// `roles` has the role of each function.
static void name_after_callers(struct result *result, const uint8_t *roles)
{
    SCOPED(copies_fini) struct copies copies = {0};
    // For each stack, the named function that is nearest to its leaf. A stack's parent has a lower id.
    SCOPED(drop_memory) function_id *nearest_named = alloc_zeroed(result->stacks.count, sizeof(function_id));
    for (size_t id = 1; id < result->stacks.count; id++) {
        struct result_stack *stack = &result->stacks.at[id];
        const struct result_location *location = &result->locations.at[stack->location];
        function_id leaf = location->frame_count ? result->frames.at[location->first_frame].function : 0;
        function_id caller = nearest_named[stack->parent];
        nearest_named[id] = roles[leaf] == IS_NAMED_CALLER ? leaf : caller;
        if (roles[leaf] == IS_NAMELESS && location->frame_count == 1 && caller)
            stack->location = location_under(result, &copies, stack->location, caller);
    }
}

static void name_after_library(struct result *result, struct result_function *nameless)
{
    SCOPED(drop_memory) char *address = address_of(nameless);
    SCOPED(drop_memory) char *name = alloc_printf("%s+%s", nameless->module, address);
    nameless->name = intern_text(&result->texts, name);
}

void nameless_code_add_callers(struct result *result)
{
    SCOPED(drop_memory) uint8_t *roles = alloc_zeroed(result->functions.count, 1);
    for (size_t id = 0; id < result->functions.count; id++)
        roles[id] = (uint8_t)role_of(&result->functions.at[id]);
    if (memchr(roles, IS_NAMELESS, result->functions.count))
        name_after_callers(result, roles);
    vec_each (function, &result->functions)
        if (is_nameless(function))
            name_after_library(result, function);
}
