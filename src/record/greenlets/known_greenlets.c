#include "record/greenlets/known_greenlets.h"

#include "common/base/clock.h"
#include "common/wire/greenlets.h"

// Without a log, the pause after a search is this many times as long as the search.
enum { STEADY_PAUSE = 500, GROWING_PAUSE = 10 };

// Returns whether it is new.
static bool add(struct known_greenlets *known, uint64_t implementation)
{
    if (!implementation || implementation % sizeof implementation || known->all.count == TASK_MOST_LISTED)
        return false;
    uint32_t position = idmap_get(&known->positions, implementation);
    if (position) {
        known->all.at[position - 1].absent_in_look = 0;
        return false;
    }
    vec_push(&known->all, {.implementation = implementation});
    idmap_put(&known->positions, implementation, (uint32_t)known->all.count);
    return true;
}

static void warn(const struct process *process, const char *reason)
{
    catalog_warn(process->recording->catalog, "greenlets_missing",
                 "Part of the time for which greenlets were suspended is missing. %s", reason);
}

// Returns whether more than a twentieth of the greenlets were new.
static bool search(struct known_greenlets *known, struct task_look *look, bool forgets_others)
{
    int64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    SCOPED(drop_vec) greenlet_vec found = {0};
    bool is_whole = greenlet_search(look->objects.runtime, &look->remote, &found);
    bool is_alive = cpython_field(&look->objects, look->objects.runtime->interpreters, 0) &&
                    !cpython_field(&look->objects, look->objects.runtime->finalizing, 0);
    if (!is_whole && is_alive)
        warn(look->process, "plait could not read the garbage collector's lists, in which it finds them.");
    // Addresses that are free again are worth keeping, but not without bound.
    bool forgets = forgets_others && is_whole && known->all.count > 4 * found.count + 1024;
    if (forgets)
        known_greenlets_fini(known);
    struct greenlet_reader reader = {.objects = look->objects, .trust = CPYTHON_SHARED};
    size_t new_count = 0;
    vec_each (object, &found) {
        task_look_make_room(look);
        new_count += add(known, greenlet_implementation_of(&reader, *object));
    }
    task_look_refresh(look);
    known->searched_ns = look->refreshed_ns;
    known->search_cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    return !forgets && 20 * new_count > found.count;
}

// The program counts an entry before it writes it, so the last few are read again.
static void read_log(struct known_greenlets *known, struct task_look *look, uint64_t log)
{
    enum { OVERLAP = 16 };
    const struct cpython_objects *objects = &look->objects;
    uint64_t count = cpython_field(objects, log, offsetof(struct wire_greenlet_log, count));
    if (count < known->log_count) // it could not be read
        return;
    bool began_late = cpython_field(objects, log, offsetof(struct wire_greenlet_log, began_late));
    bool has_gap = count - known->log_count > WIRE_GREENLET_LOG_LENGTH;
    uint64_t fresh = MIN(count - known->log_count, WIRE_GREENLET_LOG_LENGTH) + OVERLAP;
    for (uint64_t index = count - MIN(fresh, count); index < count; index++) {
        uint64_t offset = index % WIRE_GREENLET_LOG_LENGTH * sizeof(uint64_t);
        add(known, cpython_field(objects, log, offsetof(struct wire_greenlet_log, entries) + offset));
    }
    known->log_count = count;
    if (has_gap || (began_late && !known->searched_ns))
        search(known, look, false);
}

static void search_if_due(struct known_greenlets *known, struct task_look *look, uint64_t population)
{
    int64_t pause = population > known->searched_population ? GROWING_PAUSE : STEADY_PAUSE;
    bool is_first = !known->searched_ns;
    if (!is_first && look->refreshed_ns - known->searched_ns < pause * known->search_cost_ns)
        return;
    known->searched_population = MAX(known->searched_population, population);
    if (search(known, look, true) && !is_first)
        warn(look->process,
             "From outside the process, plait finds new ones late. --inject finds them at once.");
}

void known_greenlets_update(struct known_greenlets *known, struct task_look *look, uint64_t population)
{
    known->look_number++;
    uint64_t log = look->process->shared->greenlet_log;
    if (log)
        read_log(known, look, log);
    else
        search_if_due(known, look, population);
}

// One look is not enough to drop an address: the greenlet may be newer than the look's copy of its page.
void known_greenlets_note(struct known_greenlets *known, const struct task_look *look,
                          uint64_t implementation, bool is_there)
{
    uint32_t position =
        look->process->shared->greenlet_log ? idmap_get(&known->positions, implementation) : 0;
    if (!position)
        return;
    struct known_greenlet *greenlet = &known->all.at[position - 1];
    if (is_there || !greenlet->absent_in_look) {
        greenlet->absent_in_look = is_there ? 0 : known->look_number;
    } else if (greenlet->absent_in_look != known->look_number) {
        *greenlet = known->all.at[--known->all.count];
        idmap_put(&known->positions, greenlet->implementation, position);
        idmap_remove(&known->positions, implementation);
    }
}

void known_greenlets_fini(struct known_greenlets *known)
{
    vec_fini(&known->all);
    idmap_fini(&known->positions);
}
