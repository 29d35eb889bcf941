#include "record/jobs/job_stacks.h"

#include "common/base/text.h"
#include "common/cpython/job_runners.h"

// A job begins within this many entries of the root of its worker's Python stack.
enum { ENTRIES_TO_A_JOB = 24 };
enum { MOST_STACKS = 1 << 16 };

static bool is_outermost_of_job(const struct job_runner *runner, const char *name)
{
    if (runner->encloses)
        return strcmp(name, runner->encloses) == 0;
    for (size_t i = 0; i < COUNT_OF(runner->starts); i++)
        if (runner->starts[i] && strcmp(name, runner->starts[i]) == 0)
            return true;
    return false;
}

static bool encloses_job(struct python_name code)
{
    const char *dot = strrchr(code.name, '.');
    const char *name = dot ? dot + 1 : code.name;
    for (size_t i = 0; i < COUNT_OF(job_runners); i++)
        if (is_outermost_of_job(&job_runners[i], name) && text_ends_with(code.path, job_runners[i].file))
            return true;
    return false;
}

// The location of the outermost frame that belongs to a job, or 0.
static location_id find_job(struct process *process, const struct cpython_frame *frames, size_t count)
{
    for (size_t from_root = 1; from_root <= MIN(count, ENTRIES_TO_A_JOB); from_root++) {
        struct cpython_frame frame = frames[count - from_root];
        if (frame.kind == CPYTHON_FRAME &&
            encloses_job(python_codes_name(process->recording, &process->codes, &frame)))
            return python_codes_locate(process->recording, &process->codes, &frame);
    }
    return 0;
}

size_t job_stack_measure(struct process *process, const struct cpython_frame *frames, size_t count,
                         const id_vec *locations)
{
    location_id job = find_job(process, frames, count);
    size_t length = job ? locations->count : 0;
    while (length && locations->at[length - 1] != job)
        length--;
    return length;
}

// The first job of a pool is reported from inside the start of its worker, and the others from the library's
// function that submits. Both give the same stack without these frames.
static bool only_passes_job_on(struct python_name code)
{
    for (size_t i = 0; i < COUNT_OF(job_runners); i++)
        if (text_ends_with(code.path, job_runners[i].file))
            return !encloses_job(code);
    return code.is_library && (text_ends_with(code.path, "/threading.py") ||
                               text_ends_with(code.path, "/trio/_core/_thread_cache.py"));
}

struct job_stack job_stack_of_submitter(struct process *process, const struct cpython_frame *frames,
                                        size_t count, bool is_cut)
{
    struct recording *recording = process->recording;
    struct job_stack stack = {0};
    for (size_t i = 0; i < count; i++) {
        struct cpython_frame frame = frames[i];
        if (frame.kind == CPYTHON_PARENT)
            vec_push(&stack.locations, catalog_marker(recording->catalog, MARKER_GREENLET));
        if (frame.kind != CPYTHON_FRAME)
            continue;
        if (stack.locations.count ||
            !only_passes_job_on(python_codes_name(recording, &process->codes, &frame)))
            vec_push(&stack.locations, python_codes_locate(recording, &process->codes, &frame));
    }
    if (is_cut)
        vec_push(&stack.locations, catalog_marker(recording->catalog, MARKER_PYTHON_CUT));
    stack.job_length = job_stack_measure(process, frames, count, &stack.locations);
    return stack;
}

static void generation_fini(struct job_stack_generation *generation)
{
    vec_each (stack, &generation->stacks)
        vec_fini(&stack->locations);
    vec_fini(&generation->stacks);
    idmap_fini(&generation->by_key);
}

void job_stacks_add(struct job_stacks *stacks, struct process *process, uint64_t key, struct job_stack stack)
{
    if (idmap_get(&stacks->current.by_key, key)) {
        vec_fini(&stack.locations);
        return;
    }
    if (stacks->current.stacks.count >= MOST_STACKS) {
        generation_fini(&stacks->old);
        stacks->old = stacks->current;
        stacks->current = (struct job_stack_generation){0};
        process->shared->stack_generation++;
    }
    vec_push(&stacks->current.stacks, stack);
    idmap_put(&stacks->current.by_key, key, (uint32_t)stacks->current.stacks.count);
}

static const struct job_stack *find_in(const struct job_stack_generation *generation, uint64_t key)
{
    uint32_t position = idmap_get(&generation->by_key, key);
    return position ? &generation->stacks.at[position - 1] : NULL;
}

const struct job_stack *job_stacks_find(const struct job_stacks *stacks, uint64_t key)
{
    const struct job_stack *found = find_in(&stacks->current, key);
    return found ? found : find_in(&stacks->old, key);
}

void job_stacks_fini(struct job_stacks *stacks)
{
    generation_fini(&stacks->current);
    generation_fini(&stacks->old);
}
