#include "analysis/engine/function_choice.h"

#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/text.h"

bool function_choice(const struct selection *selection, bool **chosen, struct error *err)
{
    static const char *const qualifiers[] = {"", "*.", "*::"};
    const struct result *result = selection->result;
    const struct query *query = selection->query;
    *chosen = alloc_zeroed(result->functions.count, sizeof **chosen);
    for (size_t attempt = 0; attempt < COUNT_OF(qualifiers); attempt++) {
        SCOPED(drop_memory) char *pattern = alloc_printf("%s%s", qualifiers[attempt], query->function);
        bool any = false;
        for (size_t i = 1; i < result->functions.count; i++) {
            const struct result_function *function = &result->functions.at[i];
            const char *file = result->files.at[function->file];
            (*chosen)[i] = text_matches(pattern, function->name) &&
                           (!query->file || query_path_matches(query->file, file));
            any |= (*chosen)[i];
        }
        if (any)
            return true;
    }
    const char *nearest =
        choice_nearest(CHOICES(result->functions.at + 1, result->functions.count - 1), query->function);
    if (query->file)
        return error_set(err, "no sample has a function '%s' in a file '%s'", query->function, query->file);
    if (nearest)
        return error_set(err, "no sample has a function '%s'; did you mean '%s'?", query->function, nearest);
    return error_set(err, "no sample has a function '%s'; `plait report hotspots` lists those that do",
                     query->function);
}
