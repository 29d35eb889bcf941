#include "record/jobs/submitters.h"

#include "common/base/alloc.h"
#include "common/base/hash.h"

// Jobs can submit jobs without end. Beyond this many steps a stack shows only the first and the last.
enum { DEEPEST_NESTING = 8 };

static void append(id_vec *stack, const location_id *locations, size_t count)
{
    for (size_t i = 0; i < count; i++)
        vec_push(stack, locations[i]);
}

static void draft_stack(struct submitter *draft, struct catalog *catalog, const struct job_stack *own,
                        const struct submitter *outer)
{
    id_vec *stack = &draft->caller.stack;
    stack->count = 0;
    if (!outer) {
        append(stack, own->locations.at, own->locations.count);
        draft->nesting = 0;
        draft->first_length = stack->count;
        return;
    }
    append(stack, own->locations.at, own->job_length);
    draft->nesting = MIN(outer->nesting + 1, DEEPEST_NESTING);
    draft->first_length = outer->first_length;
    if (draft->nesting < DEEPEST_NESTING) {
        caller_append_to(&outer->caller, catalog, MARKER_JOB, stack);
        return;
    }
    const id_vec *of_outer = &outer->caller.stack;
    vec_push(stack, catalog_marker(catalog, MARKER_JOB));
    vec_push(stack, catalog_marker(catalog, MARKER_PYTHON_CUT));
    append(stack, of_outer->at + of_outer->count - outer->first_length, outer->first_length);
}

static uint64_t hash_of(const id_vec *stack, const lent_range_vec *ranges)
{
    uint64_t hash = hash_bytes(0, stack->at, stack->count * sizeof *stack->at);
    vec_each (lent, ranges)
        hash = hash_word(hash, lent->range.instance);
    return hash;
}

static submitter_id keep_draft(struct submitters *submitters, const lent_range_vec *ranges)
{
    struct submitter *kept = NEW(struct submitter);
    *kept = submitters->draft;
    kept->caller = caller_copy(&submitters->draft.caller);
    vec_each (lent, ranges)
        vec_push(&kept->ranges, *lent);
    submitter_id id = (submitter_id)submitters->all.count + 1;
    if (submitters->spare.count)
        id = submitters->spare.at[--submitters->spare.count];
    *vec_slot(&submitters->all, id - 1) = kept;
    idmap_put(&submitters->by_hash, kept->hash, id);
    return id;
}

submitter_id submitters_add(struct submitters *submitters, struct catalog *catalog,
                            const struct job_stack *stack, const struct submitter *outer,
                            const lent_range_vec *ranges)
{
    struct submitter *draft = &submitters->draft;
    draft_stack(draft, catalog, stack, outer);
    draft->hash = hash_of(&draft->caller.stack, ranges);
    submitter_id id = idmap_get(&submitters->by_hash, draft->hash);
    if (!id)
        id = keep_draft(submitters, ranges);
    submitters_retain(submitters, id);
    return id;
}

void submitters_retain(struct submitters *submitters, submitter_id id)
{
    submitters->all.at[id - 1]->references++;
}

const struct submitter *submitters_at(const struct submitters *submitters, submitter_id id)
{
    return id ? submitters->all.at[id - 1] : NULL;
}

static void submitter_free(struct submitter *submitter)
{
    if (!submitter)
        return;
    caller_fini(&submitter->caller);
    vec_fini(&submitter->ranges);
    free(submitter);
}

void submitters_release(struct submitters *submitters, submitter_id id)
{
    if (!id)
        return;
    struct submitter *submitter = submitters->all.at[id - 1];
    submitter->references--;
    if (submitter->references)
        return;
    idmap_remove(&submitters->by_hash, submitter->hash);
    submitter_free(submitter);
    submitters->all.at[id - 1] = NULL;
    vec_push(&submitters->spare, id);
}

void submitters_list_labels(const struct submitters *submitters, id_vec *out)
{
    vec_each (submitter, &submitters->all) {
        if (!*submitter)
            continue;
        vec_each (lent, &(*submitter)->ranges)
            vec_push(out, lent->range.label);
    }
}

void submitters_fini(struct submitters *submitters)
{
    vec_each (submitter, &submitters->all)
        submitter_free(*submitter);
    vec_fini(&submitters->all);
    vec_fini(&submitters->spare);
    idmap_fini(&submitters->by_hash);
    caller_fini(&submitters->draft.caller);
}
