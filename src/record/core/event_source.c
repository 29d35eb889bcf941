#include "record/core/event_source.h"

#include <assert.h>
#include <stdlib.h>

#include "common/base/alloc.h"

void source_list_add(struct source_list *list, struct event_source *source)
{
    assert(list->count < MOST_SOURCES);
    source->index = list->count++;
    list->at[source->index] = source;
    for (unsigned kind = 0; kind < MOST_RECORD_KINDS; kind++) {
        if (source->record_kinds & RECORD_KIND(kind)) {
            assert(!list->by_record_kind[kind]);
            list->by_record_kind[kind] = source;
        }
    }
}

static size_t state_size(const struct event_source *source, enum state_scope scope)
{
    if (scope == SCOPE_OF_RECORDING)
        return source->recording_size;
    return scope == SCOPE_OF_PROCESS ? source->process_size : source->thread_size;
}

void source_states_init(struct source_states *states, const struct source_list *list, enum state_scope scope)
{
    *states = (struct source_states){0};
    for (size_t i = 0; i < list->count; i++) {
        size_t size = state_size(list->at[i], scope);
        if (size)
            states->of[i] = alloc_zeroed(1, size);
    }
}

void source_states_fini(struct source_states *states)
{
    for (size_t i = 0; i < MOST_SOURCES; i++)
        free(states->of[i]);
    *states = (struct source_states){0};
}

void source_hold_ids(struct retired *out, stack_id stack, context_id context)
{
    vec_push(&out->of[SWEPT_STACKS].held, stack);
    vec_push(&out->of[SWEPT_CONTEXTS].held, context);
}
