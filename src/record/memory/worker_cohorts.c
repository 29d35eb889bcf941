#include "record/memory/worker_cohorts.h"

#include "common/base/cleanup.h"
#include "common/base/hash.h"
#include "record/memory/memory_source.h"

// Leaves out the duration, which grows during the cohort's first slice.
static uint64_t hash_of_birth(const struct event *birth)
{
    const int64_t fields[] = {birth->time_ns, birth->thread, birth->stack, birth->context};
    return hash_bytes(0, fields, sizeof fields);
}

void worker_cohorts_add(struct worker_cohorts *cohorts, const struct slice_sums *slice_sums, uint32_t id,
                        struct errand errand, location_id leaf)
{
    if (!errand.stack)
        return;
    struct event birth = slice_sums->cohorts.at[id - 1].row.event;
    uint64_t key = hash_of_birth(&birth);
    if (idmap_get(&cohorts->by_birth, key) == id)
        return;
    idmap_put(&cohorts->by_birth, key, id);
    vec_push(&cohorts->waiting, {id, birth, errand, leaf});
}

bool worker_cohorts_take_row(struct worker_cohorts *cohorts, enum event_kind kind,
                             const struct heap_event *row)
{
    if (!cohorts->waiting.count || !idmap_get(&cohorts->by_birth, hash_of_birth(&row->event)))
        return false;
    vec_push(&cohorts->rows, {kind, *row});
    return true;
}

static struct event place_under_caller(struct process *process, const struct worker_cohort *cohort)
{
    struct event placed = cohort->birth;
    parallel_put_under_caller(process, cohort->errand, &placed);
    if (cohort->leaf)
        placed.stack = store_intern_node(process->recording->writer, (stack_id)placed.stack, cohort->leaf);
    return placed;
}

static void move_to(struct event *event, const struct event *placed)
{
    event->stack = placed->stack;
    event->context = placed->context;
}

void worker_cohorts_settle(struct process *process, int64_t time_ns)
{
    struct heap_log *log = &memory_of_process(process)->heap;
    struct worker_cohorts *cohorts = &log->worker_cohorts;
    SCOPED(drop_vec) VEC(struct event) placed = {0};
    SCOPED(idmap_fini) struct idmap positions = {0}; // in `placed`, from 1, by the hash of the first birth
    size_t kept = 0;
    vec_each (cohort, &cohorts->waiting) {
        if (cohort->birth.time_ns > time_ns) {
            cohorts->waiting.at[kept++] = *cohort;
            continue;
        }
        uint64_t key = hash_of_birth(&cohort->birth);
        if (!idmap_get(&positions, key)) {
            vec_push(&placed, place_under_caller(process, cohort));
            idmap_put(&positions, key, (uint32_t)placed.count);
            idmap_remove(&cohorts->by_birth, key);
        }
        // If all its blocks have been freed, its id may be another cohort's by now.
        struct event *birth = &log->live.slice_sums.cohorts.at[cohort->id - 1].row.event;
        if (hash_of_birth(birth) == key)
            move_to(birth, vec_slot(&placed, idmap_get(&positions, key) - 1));
    }
    cohorts->waiting.count = kept;
    if (!placed.count)
        return;

    kept = 0;
    vec_each (held, &cohorts->rows) {
        uint32_t position = idmap_get(&positions, hash_of_birth(&held->row.event));
        if (position) {
            move_to(&held->row.event, &placed.at[position - 1]);
            gate_put_event(&process->recording->gate, held->kind, &held->row.event);
        } else {
            cohorts->rows.at[kept++] = *held;
        }
    }
    cohorts->rows.count = kept;
}

void worker_cohorts_list_held_ids(const struct worker_cohorts *cohorts, struct retired *out)
{
    vec_each (cohort, &cohorts->waiting) {
        source_hold_ids(out, (stack_id)cohort->birth.stack, (context_id)cohort->birth.context);
        source_hold_ids(out, cohort->errand.stack, 0);
    }
}

void worker_cohorts_fini(struct worker_cohorts *cohorts)
{
    vec_fini(&cohorts->waiting);
    idmap_fini(&cohorts->by_birth);
    vec_fini(&cohorts->rows);
}
