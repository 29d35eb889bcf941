#include "record/session/sources.h"

#include "record/cpu/cpu_source.h"
#include "record/jit/jit_source.h"
#include "record/jobs/job_source.h"
#include "record/memory/memory_source.h"
#include "record/pools/pool_source.h"
#include "record/ranges/range_source.h"
#include "record/tasks/task_source.h"
#include "record/waits/wait_source.h"

// CPU samples come before waits: a short thread that ends may get its stack from another thread, and its time
// with the GIL then goes to that stack too.
static struct event_source *const all_sources[] = {
    &cpu_source,  &range_source, &job_source,    &jit_source,
    &wait_source, &pool_source,  &memory_source, &task_source,
};

void sources_init(struct recording *recording)
{
    for (size_t i = 0; i < COUNT_OF(all_sources); i++)
        source_list_add(&recording->sources, all_sources[i]);
    source_states_init(&recording->states, &recording->sources, SCOPE_OF_RECORDING);
}

void sources_fini(struct recording *recording)
{
    SOURCES_CALL(&recording->sources, fini, recording);
    source_states_fini(&recording->states);
}
