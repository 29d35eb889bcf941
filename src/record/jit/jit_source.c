#include "record/jit/jit_source.h"

static void fini(struct recording *recording)
{
    struct recording_jit *jit = jit_of_recording(recording);
    idmap_fini(&jit->gdb_lists);
    vec_fini(&jit->gdb_list_distances);
}

static bool take_record(struct process *process, const struct ring_record *record)
{
    return address_space_take_jit(&process->space, record);
}

static void add_process(struct process *process)
{
    generated_init(jit_of_process(process), process->recording, process->pid, process->hello.pid);
    process->space.generated = jit_of_process(process);
}

static void inherit(struct process *child, const struct process *parent)
{
    jit_regions_copy(&jit_of_process(child)->regions, &jit_of_process(parent)->regions);
}

static void end_process(struct process *process, int64_t end_ns, bool lives_on)
{
    (void)end_ns;
    (void)lives_on;
    generated_finish(jit_of_process(process));
}

static void fini_process(struct process *process)
{
    generated_fini(jit_of_process(process));
}

struct event_source jit_source = {
    .recording_size = sizeof(struct recording_jit),
    .process_size = sizeof(struct generated),
    .record_kinds = RECORD_KIND(WIRE_JIT_FUNCTION) | RECORD_KIND(WIRE_JIT_OBJECT),
    .fini = fini,
    .take_record = take_record,
    .add_process = add_process,
    .inherit = inherit,
    .end_process = end_process,
    .fini_process = fini_process,
};
