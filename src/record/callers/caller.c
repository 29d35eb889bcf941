#include "record/callers/caller.h"

static void append(id_vec *out, const location_id *locations, size_t count)
{
    vec_reserve(out, out->count + count);
    for (size_t i = 0; i < count; i++)
        vec_push(out, locations[i]);
}

struct caller caller_make(const location_id *stack, size_t count, context_id context)
{
    struct caller caller = {.context = context};
    append(&caller.stack, stack, count);
    return caller;
}

struct caller caller_copy(const struct caller *caller)
{
    struct caller copy = caller_make(caller->stack.at, caller->stack.count, caller->context);
    copy.is_ambiguous = caller->is_ambiguous;
    return copy;
}

static size_t count_common_root(const id_vec *a, const id_vec *b)
{
    size_t count = 0;
    while (count < a->count && count < b->count && a->at[a->count - 1 - count] == b->at[b->count - 1 - count])
        count++;
    return count;
}

void caller_add_alternative(struct caller *caller, const struct caller *other)
{
    size_t differing = caller->stack.count - count_common_root(&caller->stack, &other->stack);
    vec_drop_first(&caller->stack, differing);
    caller->context = 0;
    caller->is_ambiguous = true;
}

void caller_append_to(const struct caller *caller, struct catalog *catalog, const char *marker, id_vec *stack)
{
    if (marker)
        vec_push(stack, catalog_marker(catalog, marker));
    if (caller->is_ambiguous)
        vec_push(stack, catalog_marker(catalog, MARKER_AMBIGUOUS));
    append(stack, caller->stack.at, caller->stack.count);
}

void caller_fini(struct caller *caller)
{
    vec_fini(&caller->stack);
}
