#include "record/stacks/remote_code.h"

#include "common/base/alloc.h"
#include "common/wire/code_record.h"

uint64_t remote_code_identify(struct process *process, struct cpython_walk *walk,
                              const struct cpython_code *code)
{
    uint64_t identity = cpython_code_identity(walk->runtime, walk->memory, CPYTHON_OWN, code);
    uint64_t refinement_key = code_record_refinement_key(identity);
    bool is_refined = idmap_get(&process->codes.refinement_keys, refinement_key) != 0;
    if (is_refined)
        identity = cpython_refine_identity(walk->runtime, walk->memory, code, identity);
    if (!identity || idmap_get(&process->codes.by_identity, identity))
        return identity;
    struct code_record described;
    size_t size = code_record_measure(walk, code, identity, NULL, &described);
    if (!size)
        return 0;
    if (!is_refined && code_record_refine(walk, &described))
        idmap_put(&process->codes.refinement_keys, refinement_key, 1);
    SCOPED(drop_memory) void *payload = alloc_zeroed(size + 1, 1);
    struct ring_record record = {.payload = payload, .size = (uint32_t)size};
    bool is_known = code_record_write(walk, &described, payload) &&
                    python_codes_add(process->recording, &process->codes, &record);
    return is_known ? described.header.identity : 0;
}
