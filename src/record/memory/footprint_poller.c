#include "record/memory/footprint_poller.h"

#include <unistd.h>

#include "common/base/proc.h"
#include "common/preload/rank.h"
#include "record/memory/memory_source.h"
#include "record/memory/outside_heap.h"

// A round must be followed by `multiple` times its CPU time without one. The credit allows some rounds in
// advance, so that a short run gets them too.
static const struct budget {
    int64_t multiple, credit_ns;
} for_memory_analysis = {50, SECOND}, for_overlap = {200, 8 * SECOND};

#define BETWEEN_LOOKS_NS (200 * MILLISECOND)
#define LEAST_OVERLAP_BYTES (INT64_C(8) << 20)
enum { PARTS_THAT_MATTER = 20, COSTS_BETWEEN_ROUNDS = 20 };

static void *read_all(void *context)
{
    struct footprint_poller *poller = context;
    vec_each (footprint, &poller->footprints)
        footprint_read(footprint);
    vec_each (footprint, &poller->footprints) {
        if (footprint->is_read && poller->footprints.count > 1)
            footprint_discount_changes(footprint);
        if (footprint->is_read && poller->writer)
            footprint_write(footprint, poller->writer, poller->time_ns);
    }
    poller->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

static void forget_footprints(struct footprint_poller *poller)
{
    vec_each (footprint, &poller->footprints)
        footprint_fini(footprint);
    vec_fini(&poller->footprints);
    poller->is_reading = false;
}

static void begin_round(struct recording *recording, int64_t time_ns)
{
    struct footprint_poller *poller = &memory_of_recording(recording)->poller;
    vec_each (process, &recording->processes)
        // Events belong to a thread, so a process that has reported none yet is left out.
        if ((*process)->threads.first_id)
            footprint_init(vec_slot(&poller->footprints, poller->footprints.count), *process);
    poller->writer = recording->options->memory_interval ? recording->writer : NULL;
    poller->time_ns = time_ns;
    poller->changed_bytes = 0;
    poller->is_reading = poller->footprints.count && !pthread_create(&poller->reader, NULL, read_all, poller);
    if (!poller->is_reading)
        forget_footprints(poller);
}

static void apply(struct process *process, const struct footprint *footprint, int64_t time_ns)
{
    struct process_memory *memory = memory_of_process(process);
    struct resident *resident = &memory->resident;
    // The overlap is RSS less PSS. Mapped files and shared memory that came since are added to it.
    resident->overlap_bytes = MAX(footprint->size.bytes - footprint->proportional_bytes, 0);
    resident->mapped_then_bytes = MAX(footprint->size.mapped_bytes, resident->now.mapped_bytes);
    resident->overlap_bytes += resident->mapped_then_bytes - footprint->size.mapped_bytes;
    memory->poller.most_shared_bytes = footprint->most_shared_bytes;
    live_heap_take_reading(&memory->heap.live, &footprint->blocks, time_ns);
    arena_readings_take_lazy(
        process, (struct lazy_reading){time_ns, footprint->released_pages, footprint->lazily_freed_bytes});
    if (footprint->has_hidden_zero_pages)
        catalog_warn(
            process->recording->catalog, "read_pages_counted",
            "The touched heap includes pages that were only read, which take no memory. To tell them "
            "apart, plait needs Linux 6.7, or to run without a seccomp filter.");
}

static void end_round(struct recording *recording, struct budget budget)
{
    struct footprint_poller *poller = &memory_of_recording(recording)->poller;
    SCOPED(idmap_fini) struct idmap positions = {0};
    for (uint32_t i = 0; i < recording->processes.count; i++)
        idmap_put(&positions, recording->processes.at[i]->id, i + 1);
    vec_each (footprint, &poller->footprints) {
        uint32_t position = idmap_get(&positions, footprint->process);
        if (position && footprint->is_read)
            apply(recording->processes.at[position - 1], footprint, poller->time_ns);
    }
    poller->paid_until_ns = MAX(poller->paid_until_ns, poller->time_ns) + poller->cost_ns * budget.multiple;
    forget_footprints(poller);
}

struct survey {
    int64_t all_bytes;
    uint64_t members;
    bool may_overlap; // by enough to matter
};

// What is counted twice can be no more than all but the largest process. A rank that is recorded on its own
// may also share files and shared memory with the other ranks.
static struct survey survey_processes(const struct recording *recording)
{
    struct survey survey = {0};
    struct resident_size largest = {0};
    vec_each (process, &recording->processes) {
        struct resident_size size = memory_of_process(*process)->resident.now;
        largest = size.bytes > largest.bytes ? size : largest;
        survey.all_bytes += size.bytes;
        survey.members += (*process)->threads.first_id ? (*process)->id : 0;
    }
    int64_t most_bytes = survey.all_bytes - largest.bytes;
    most_bytes += memory_of_recording(recording)->poller.is_one_rank ? largest.mapped_bytes : 0;
    survey.may_overlap = most_bytes >= MAX(largest.bytes / PARTS_THAT_MATTER, LEAST_OVERLAP_BYTES);
    return survey;
}

// Estimates by how many bytes the sharing may have changed since the last call. A page that is freed or
// mapped shows in the resident size, and one that is copied takes a page fault.
static int64_t count_changed_bytes(struct process *process)
{
    enum { MINOR_FAULTS = PROC_FLAGS + 1 };
    struct footprint_poller_entry *entry = &memory_of_process(process)->poller;
    if (process->cpu_ns == entry->cpu_ns)
        return 0;
    access_visit(process);
    int64_t faults = (int64_t)proc_number(proc_read(process->proc_fd, "stat").text, MINOR_FAULTS);
    int64_t faulted_bytes = (faults - entry->faults) * getpagesize();
    int64_t growth_bytes = memory_of_process(process)->resident.now.bytes - entry->resident_bytes;
    entry->cpu_ns = process->cpu_ns;
    entry->faults = faults;
    entry->resident_bytes = memory_of_process(process)->resident.now.bytes;
    return MAX(faulted_bytes, llabs(growth_bytes));
}

static bool is_overlap_due(struct recording *recording, struct survey survey, int64_t time_ns)
{
    struct footprint_poller *poller = &memory_of_recording(recording)->poller;
    if (!survey.may_overlap) {
        poller->members = 0; // so that a round comes as soon as it does matter
        return false;
    }
    if (time_ns < poller->time_ns + poller->cost_ns * COSTS_BETWEEN_ROUNDS)
        return false;
    if (survey.members != poller->members)
        return true;
    if (time_ns < poller->looked_at_ns + BETWEEN_LOOKS_NS)
        return false;
    poller->looked_at_ns = time_ns;
    vec_each (process, &recording->processes)
        poller->changed_bytes += count_changed_bytes(*process);
    return poller->changed_bytes >= survey.all_bytes / PARTS_THAT_MATTER;
}

// While none of the processes runs, only unrelated ones can change their shares of pages, so a reading each
// second is enough.
static bool is_analysis_due(struct recording *recording, struct survey survey, int64_t time_ns)
{
    const struct footprint_poller *poller = &memory_of_recording(recording)->poller;
    bool has_run = false;
    vec_each (process, &recording->processes) {
        struct footprint_poller_entry *entry = &memory_of_process(*process)->poller;
        has_run |= (*process)->cpu_ns != entry->cpu_ns;
        entry->cpu_ns = (*process)->cpu_ns;
    }
    return has_run || survey.members != poller->members || time_ns >= poller->time_ns + SECOND;
}

void footprint_poller_update(struct recording *recording, int64_t now_ns)
{
    struct footprint_poller *poller = &memory_of_recording(recording)->poller;
    if (!poller->has_begun)
        poller->is_one_rank = launch_is_one_of_many(environ);
    poller->has_begun = true;
    bool analyses_memory = recording->options->memory_interval != 0;
    struct budget budget = analyses_memory ? for_memory_analysis : for_overlap;
    if (poller->is_reading && pthread_tryjoin_np(poller->reader, NULL) == 0)
        end_round(recording, budget);

    struct survey survey = survey_processes(recording);
    vec_each (process, &recording->processes) {
        resident_write(*process, now_ns, survey.may_overlap);
        outside_heap_poll(*process, now_ns);
    }

    int64_t time_ns = recording_time(recording, now_ns);
    if (poller->is_reading || time_ns + budget.credit_ns < poller->paid_until_ns)
        return;
    if (analyses_memory ? is_analysis_due(recording, survey, time_ns)
                        : is_overlap_due(recording, survey, time_ns)) {
        poller->members = survey.members;
        begin_round(recording, time_ns);
    }
}

void footprint_poller_fini(struct footprint_poller *poller)
{
    if (poller->is_reading)
        pthread_join(poller->reader, NULL);
    forget_footprints(poller);
}
