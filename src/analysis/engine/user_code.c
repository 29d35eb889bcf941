#include "analysis/engine/user_code.h"

#include "common/base/alloc.h"
#include "store/file/packages.h"

static struct code_identity identity_of(const struct result *result, const struct result_function *function)
{
    return (struct code_identity){.package = result_package(function),
                                  .module = function->module,
                                  .file = result->files.at[function->file],
                                  .library = function->library ? function->library : "",
                                  .kind = function->kind,
                                  .origin = function->origin};
}

static bool matches_any_function(const struct result *result, const char *pattern)
{
    vec_each (function, &result->functions) {
        struct code_identity code = identity_of(result, function);
        if (user_code_matches(pattern, &code))
            return true;
    }
    return false;
}

static void warn_of_no_match(struct result *result, const char *pattern)
{
    SCOPED(drop_memory)
    char *message = alloc_printf("--user-code %s matches no code in this result. "
                                 "`plait report hotspots --group-by package` lists its packages.",
                                 pattern);
    vec_push(&result->warnings, {"user_code", intern_text(&result->texts, message)});
}

void user_code_apply(struct result *result, const text_vec *patterns)
{
    if (!patterns->count)
        return;
    vec_each (function, &result->functions) {
        struct code_identity code = identity_of(result, function);
        function->origin = user_code_origin(patterns, &code);
    }
    vec_each (pattern, patterns) {
        vec_push(&result->user_code, intern_text(&result->texts, *pattern));
        if (!matches_any_function(result, *pattern))
            warn_of_no_match(result, *pattern);
    }
}
