#include "record/stacks/python_jit.h"

#include "record/core/process.h"
#include "record/jit/generated.h"

enum { FEWEST_FOR_WARNING = 25 };

static bool is_interpreter(const struct library *library)
{
    return library && library->named.origin == ORIGIN_INTERPRETER;
}

// Finds the interpreter's JIT tables in the process. Returns false if it has no JIT that can be read. A
// mapping's `bias` is what the process adds to the library's addresses.
static bool prepare(struct process *process)
{
    struct python_jit *jit = &process->codes.jit;
    uint64_t code_type = process->python_symbols.address[CPYTHON_CODE_TYPE];
    jit->executors.reading_tid = process->space.reading_tid;
    vec_each (mapping, &process->space.mappings) {
        const struct library *library = mapping->library;
        if (jit->is_possible || !is_interpreter(library) || !library->has_jit ||
            library->python.address[CPYTHON_CODE_TYPE] + mapping->bias != code_type)
            continue;
        struct cpython_jit_tables tables = library->jit_tables;
        tables.stencils += tables.stencils ? mapping->bias : 0;
        tables.names += tables.names ? mapping->bias : 0;
        jit->is_possible =
            executors_init(&jit->executors, process->space.reading_tid, &process->python_symbols, &tables);
    }
    return jit->is_possible;
}

static location_id jit_location(struct catalog *catalog)
{
    struct function_description function = {
        .name = "[Python JIT]", .module = "", .kind = FRAME_JIT, .origin = ORIGIN_INTERPRETER};
    return catalog_line(catalog, catalog_function(catalog, &function), 0, 0);
}

// An executor can be freed before it has been seen. Its code is then known only by its callers: nothing
// else without a name is called by the eval loop, directly or through the function that enters a trace.
static bool is_unseen_executor(const struct process *process, const struct native_frame *frame)
{
    const struct native_stack *native = &process->work.native;
    const struct native_frame *caller = frame + 1, *end = native->frames.at + native->frames.count;
    const struct jit_region *region = jit_regions_find(&process->space.generated->regions, frame->pc);
    if (!process->codes.jit.executors.all.count || region)
        return false;
    if (caller < end && !caller->library)
        caller++;
    return caller < end && caller->in_eval_loop;
}

// The innermost Python frame of those whose eval loop is above `stack_address`; NULL if there is none. A
// CPYTHON_BOUNDARY ends the frames of one eval loop, and its `value` is an address in that loop's C frame.
static struct cpython_frame *frame_running_at(struct python_jit *jit, uint64_t stack_address)
{
    struct cpython_frame *innermost = NULL;
    vec_each (frame, &jit->frames) {
        if (frame->kind != CPYTHON_BOUNDARY)
            innermost = innermost ? innermost : frame;
        else if (frame->value >= stack_address)
            break;
        else
            innermost = NULL;
    }
    return innermost;
}

static void count_stack(struct process *process, bool has_line)
{
    struct python_jit *jit = &process->codes.jit;
    jit->stacks++;
    jit->stacks_without_line += !has_line;
    if (!has_line && jit->stacks_without_line >= FEWEST_FOR_WARNING &&
        jit->stacks_without_line > jit->stacks / 10)
        catalog_warn(process->recording->catalog, "python_jit",
                     "Time in code from Python's JIT may be on an earlier line than its own, because %s. "
                     "With PYTHON_JIT=0 the lines are exact.",
                     jit->executors.tables.stencils ? "that code was soon discarded"
                                                    : "the interpreter has no symbol table");
}

const struct cpython_frame *python_jit_correct(struct process *process, const struct cpython_frame *frames,
                                               size_t count, int64_t time_ns)
{
    struct python_jit *jit = &process->codes.jit;
    struct native_stack *native = &process->work.native;
    if (!cpython_has_trait(process->codes.minor, CPYTHON_HAS_JIT) || !count)
        return frames;
    bool is_copied = false, follows_jit = false;
    for (size_t i = 0; i < native->frames.count; i++) {
        struct native_frame *frame = &native->frames.at[i];
        bool is_entry_of_trace = follows_jit && !frame->library;
        follows_jit = false;
        if (frame->library || !frame->pc || !prepare(process))
            continue;
        uint64_t within = frame->pc - (i > 0); // a return address may be the first of the next piece
        struct executor *executor = executors_find(&jit->executors, within, time_ns);
        if (!executor && !is_entry_of_trace && !is_unseen_executor(process, frame))
            continue;
        frame->location = jit_location(process->recording->catalog);
        if (is_entry_of_trace)
            continue;
        follows_jit = true;

        int32_t instruction = TRACE_NO_INSTRUCTION;
        count_stack(process,
                    executor && executors_instruction_at(&jit->executors, executor, within, &instruction));
        if (!is_copied) {
            vec_reserve(&jit->frames, count);
            memcpy(jit->frames.at, frames, count * sizeof *frames);
            jit->frames.count = count;
            is_copied = true;
        }
        // A frame's `top` is where its part of the C stack ends, and 0 if that is unknown.
        bool has_place_on_stack = i == 0 || frame[-1].top;
        struct cpython_frame *running =
            has_place_on_stack ? frame_running_at(jit, i ? frame[-1].top : 0) : NULL;
        if (running && instruction != TRACE_NO_INSTRUCTION)
            *running = (struct cpython_frame){running->value, instruction, CPYTHON_FRAME};
    }
    return is_copied ? jit->frames.at : frames;
}

void python_jit_fini(struct python_jit *jit)
{
    executors_fini(&jit->executors);
    vec_fini(&jit->frames);
}
