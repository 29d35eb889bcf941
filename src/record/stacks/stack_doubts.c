#include "record/stacks/stack_doubts.h"

#include "common/base/text.h"

// NULL unless the stack runs Python code.
static const struct library *running_interpreter(const struct native_stack *native)
{
    vec_each (frame, &native->frames)
        if (frame->in_eval_loop)
            return frame->library;
    return NULL;
}

void stack_doubts_check(struct process *process, const struct wire_sample *sample)
{
    struct catalog *catalog = process->recording->catalog;
    const struct native_stack *native = &process->work.native;
    const struct library *interpreter = running_interpreter(native);
    if (!interpreter)
        return;
    const char *name = text_file_name(interpreter->named.path);
    // `python` is the version, which is empty until the process has reported its interpreter.
    bool is_announced = *process->python;
    if (!is_announced) {
        catalog_warn(catalog, "python_late",
                     "plait found the Python in %s only after that had begun to run, so its first samples "
                     "have no Python frames.",
                     name);
        return;
    }
    if (native->knows_collector || !sample->python_count)
        return;
    bool runs_bytecode_in_collection = sample->flags & WIRE_IN_GC && native->frames.at[0].in_eval_loop;
    if (!cpython_has_trait(process->codes.minor, CPYTHON_HAS_GC_FLAG))
        catalog_warn(catalog, "python_gc",
                     "plait did not find the garbage collector in %s, so its time is not under [gc].", name);
    else if (runs_bytecode_in_collection)
        catalog_warn(
            catalog, "python_gc",
            "Python code ran during a garbage collection, and plait did not find the collector in %s. "
            "Part of the time under [gc] may be that code's.",
            name);
}
