#include "record/tasks/task_reading.h"

#include "common/base/alloc.h"
#include "common/base/hash.h"
#include "record/ranges/range_source.h"

enum { MOST_READINGS = 4, MOST_TRUSTED = 1 << 14 };
#define OLDEST_RANGES_NS (400 * MICROSECOND)

void task_reader_list(struct task_reader *reader, struct task_look *look, bool renews)
{
    reader->listed.count = 0;
    if (!reader->module)
        return;
    if (!reader->state)
        reader->state = alloc_zeroed(1, reader->library->state_size);
    if (renews || !reader->is_prepared)
        reader->is_prepared = reader->library->prepare(look, reader->state, reader->module);
    if (reader->is_prepared)
        reader->library->list(look, reader->state, &reader->listed);
}

// Never 0.
static uint64_t hash_frames(const struct cpython_walk *walk)
{
    uint64_t hash = walk->cut;
    for (size_t i = 0; i < walk->count; i++)
        hash = hash_word(hash_word(hash, walk->frames[i].value), (uint32_t)walk->frames[i].instruction);
    return hash | 1;
}

// A task's ranges are taken as of the last refresh, so that must not be long ago if they may have changed.
static bool are_ranges_older_than(const struct task_look *look, int64_t age_ns)
{
    bool has_ranges = ranges_of_process(look->process)->open.started.count > 0;
    bool may_have_changed = has_ranges && look->process->shared->ring.head != look->ring_head;
    return may_have_changed && clock_now_ns() - look->refreshed_ns > age_ns;
}

static void keep_in_step_with_ranges(struct task_look *look)
{
    if (are_ranges_older_than(look, OLDEST_RANGES_NS))
        task_look_refresh(look);
    else
        task_look_make_room(look);
}

static void trust(struct task_reader *reader, uint64_t hash)
{
    if (reader->trusted.count >= MOST_TRUSTED)
        idmap_fini(&reader->trusted);
    idmap_put(&reader->trusted, hash, 1);
}

// A torn reading is all but sure to give a stack that no task has ever had. So a trusted stack needs only one
// reading, which also keeps short awaits from being passed over for longer ones.
static void read_task(struct task_reader *reader, struct task_look *look, uint64_t address, double weight_ns,
                      struct task_samples *out)
{
    uint64_t earlier_hash = 0;
    for (int readings = 1;; readings++) {
        struct seen_task task = {0};
        cpython_clear_walk(&look->walk);
        if (!reader->library->read(look, reader->state, address, &task))
            return;
        uint64_t hash = hash_frames(&look->walk);
        if (hash == earlier_hash && !look->walk.torn)
            trust(reader, hash);
        bool is_whole = task.activity == TASK_RUNS || (!look->walk.torn && idmap_get(&reader->trusted, hash));
        // The recorder may have lost its CPU in the middle of the reading.
        bool is_late = are_ranges_older_than(look, 4 * OLDEST_RANGES_NS);
        if ((is_whole && !is_late) || readings == MOST_READINGS) {
            task_choice_note(&reader->choice, address, hash);
            task_samples_add(out, look, &task, hash, is_whole, weight_ns);
            return;
        }
        earlier_hash = hash;
        task_look_refresh(look);
    }
}

void task_reader_read(struct task_reader *reader, struct task_look *look, double share, int64_t period_ns,
                      struct task_samples *out)
{
    struct task_choice *choice = &reader->choice;
    size_t listed_count = reader->listed.count;
    if (!listed_count)
        return;
    task_choice_begin(choice, share);
    vec_each (task, &choice->followed) {
        keep_in_step_with_ranges(look);
        read_task(reader, look, *task, (double)period_ns, out);
    }
    for (size_t i = task_choice_next(choice, 0, listed_count); i < listed_count;
         i = task_choice_next(choice, i + 1, listed_count)) {
        keep_in_step_with_ranges(look);
        uint64_t task = reader->listed.at[i];
        if (task & TASK_IS_WEAK)
            task = cpython_first_field(&look->objects, task - TASK_IS_WEAK);
        if (task && !task_choice_follows(choice, task))
            read_task(reader, look, task, (double)period_ns / share, out);
    }
}

void task_reader_fini(struct task_reader *reader)
{
    if (reader->state && reader->library->fini)
        reader->library->fini(reader->state);
    free(reader->state);
    vec_fini(&reader->listed);
    task_choice_fini(&reader->choice);
    idmap_fini(&reader->trusted);
}
