#include "record/waits/dump_log.h"

#include "record/stacks/sample_stack.h"
#include "record/waits/wait_log.h"

bool dump_log_take(struct process *process, const struct ring_record *record)
{
    struct dump_entry dump_entry = {0};
    if (!process->hello.is_read_only || record->size < sizeof dump_entry.seen + sizeof(struct wire_wait))
        return false;
    memcpy(&dump_entry.seen, record->payload, sizeof dump_entry.seen);
    struct ring_record rest = {.payload = (char *)record->payload + sizeof dump_entry.seen,
                               .size = record->size - (uint32_t)sizeof dump_entry.seen,
                               .kind = WIRE_DUMP_ENTRY};
    struct shared_wait wait;
    struct sample_stack stack;
    if (dump_entry.seen.activity == WIRE_WAITING) {
        if (!wait_log_describe(process, &rest, &wait))
            return false;
        dump_entry.thread = (uint32_t)wait.event.event.thread;
        dump_entry.stack = (uint32_t)wait.event.event.stack;
        dump_entry.object = (uint32_t)wait.event.object;
        dump_entry.kind = (enum wait_kind)wait.event.kind;
    } else {
        if (!sample_stack_read(process, (char *)rest.payload + sizeof(struct wire_wait),
                               rest.size - sizeof(struct wire_wait), false, NULL, &stack))
            return false;
        dump_entry.thread = stack.thread;
        dump_entry.stack = stack.id;
    }
    vec_push(&process->recording->dump_entries, dump_entry);
    return true;
}
