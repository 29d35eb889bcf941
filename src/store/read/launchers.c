#include "store/read/launchers.h"

#include "common/base/alloc.h"
#include "common/base/cleanup.h"

// A process's `rank_source` numbers the environment variable that gave its rank. A set of those has one bit
// for each.
static uint64_t source_bit(const struct result_process *process)
{
    return UINT64_C(1) << ((uint64_t)process->rank_source % 64);
}

// Whether `parent` is a launcher that gave `child` a new rank. The source with the lesser number is usually
// the inner launcher. A child may also have a greater one merely because the variable that gave its parent's
// rank was removed. So that order counts only if the parent's children have different ranks.
static bool was_launched(const struct result_process *child, const struct result_process *parent,
                         const struct result_process *first_sibling)
{
    return child->rank_source < parent->rank_source ? child->rank != parent->rank
                                                    : child->rank != first_sibling->rank;
}

void launchers_unrank(struct result *result)
{
    SCOPED(idmap_fini) struct idmap by_pid = {0};
    // By process, its first child whose rank has another source.
    SCOPED(drop_memory) process_id *first_child = alloc_zeroed(result->processes.count, sizeof *first_child);
    uint64_t outer = 0, inner = 0;
    for (process_id id = 1; id < result->processes.count; id++) {
        const struct result_process *process = &result->processes.at[id];
        process_id parent_id = idmap_get(&by_pid, (uint64_t)process->parent_pid);
        const struct result_process *parent = &result->processes.at[parent_id];
        idmap_put(&by_pid, (uint64_t)process->pid, id);
        if (!parent_id || parent->rank == RESULT_ABSENT || process->rank == RESULT_ABSENT ||
            parent->rank_source == process->rank_source)
            continue;
        first_child[parent_id] = first_child[parent_id] ? first_child[parent_id] : id;
        if (was_launched(process, parent, &result->processes.at[first_child[parent_id]])) {
            outer |= source_bit(parent);
            inner |= source_bit(process);
        }
    }
    // With three launchers the middle one is both. Any source that comes after an outer one is further out
    // still, unless it was seen to be inner.
    vec_each (process, &result->processes) {
        uint64_t own = source_bit(process);
        bool comes_after_outer = (outer & (own - 1)) != 0;
        if (own & outer || (comes_after_outer && !(own & inner)))
            process->rank = RESULT_ABSENT;
    }
}
