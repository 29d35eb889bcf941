#include "record/core/glimpse.h"

#include "record/stacks/sample_stack.h"
#include "record/waits/wait_log.h"

bool glimpse_take(struct process *process, const struct ring_record *record)
{
    struct glimpse glimpse = {0};
    if (!process->hello.is_watched || record->size < sizeof glimpse.seen + sizeof(struct wire_wait))
        return false;
    memcpy(&glimpse.seen, record->payload, sizeof glimpse.seen);
    struct ring_record rest = {.payload = (char *)record->payload + sizeof glimpse.seen,
                               .size = record->size - (uint32_t)sizeof glimpse.seen,
                               .kind = WIRE_GLIMPSE};
    struct shared_wait wait;
    struct sample_stack stack;
    if (glimpse.seen.activity == WIRE_WAITING) {
        if (!wait_log_describe(process, &rest, &wait))
            return false;
        glimpse.thread = (uint32_t)wait.event.event.thread;
        glimpse.stack = (uint32_t)wait.event.event.stack;
        glimpse.object = (uint32_t)wait.event.object;
        glimpse.kind = (enum wait_kind)wait.event.kind;
    } else {
        if (!sample_stack_read(process, (char *)rest.payload + sizeof(struct wire_wait),
                               rest.size - sizeof(struct wire_wait), false, NULL, &stack))
            return false;
        glimpse.thread = stack.thread;
        glimpse.stack = stack.id;
    }
    vec_push(&process->recording->glimpses, glimpse);
    return true;
}
