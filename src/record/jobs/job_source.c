#include "record/jobs/job_source.h"

#include "common/base/units.h"
#include "common/wire/jobs.h"
#include "record/jobs/submitters.h"
#include "record/ranges/lent_ranges.h"
#include "record/ranges/range_source.h"

// The program itself needs some gigabytes for so many.
enum { MOST_WAITING_JOBS = 1 << 22 };

struct process_jobs {
    struct submitters submitters;
    struct job_stacks stacks;
    struct idmap waiting; // the submitter of each job that has not started, by the job's address
    struct idmap running; // the submitter of each worker's last job, by its tid

    // The last submitter that was in no job and no range, with a reference of its own. Most jobs come from a
    // loop, and so have the submitter of the one before.
    struct {
        uint64_t stack_key;
        submitter_id id;
    } last_plain;

    uint64_t lost_records; // the agent's count, when it was last looked at
    uint64_t trusted_from; // the position in the ring buffer after which no record is known to be lost

    struct job_stack last_placed; // as it was before; empty unless it is inside a job
    // These are kept from one use to the next, to save allocating them.
    lent_range_vec ranges;
    id_vec locations;
};

static struct process_jobs *jobs_of(const struct process *process)
{
    return process->states.of[job_source.index];
}

static void forget_all_jobs(struct process *process)
{
    struct process_jobs *jobs = jobs_of(process);
    lent_ranges_take_all_back(ranges_of_process(process));
    idmap_fini(&jobs->waiting);
    idmap_fini(&jobs->running);
    jobs->last_plain.id = 0;
    submitters_fini(&jobs->submitters);
}

// A lost record may have ended a job, or have given its address to another. So after a loss, the jobs that
// were submitted until then stay under their workers.
static void check_for_losses(struct process *process)
{
    struct process_jobs *jobs = jobs_of(process);
    uint64_t lost_records = process->shared->lost_records;
    if (lost_records == jobs->lost_records)
        return;
    jobs->lost_records = lost_records;
    jobs->trusted_from = process->shared->ring.head;
    forget_all_jobs(process);
}

// Finds the submitter that a thread works for, and lends the thread its ranges. NULL if there is none.
static const struct submitter *follow_thread(struct process *process, pid_t tid, bool is_inside_job)
{
    struct process_jobs *jobs = jobs_of(process);
    if (!idmap_get(&jobs->running, (uint32_t)tid))
        return NULL;
    check_for_losses(process);
    submitter_id id = is_inside_job ? idmap_get(&jobs->running, (uint32_t)tid) : 0;
    const struct submitter *submitter = submitters_at(&jobs->submitters, id);
    lent_ranges_set(ranges_of_process(process), tid, submitter ? &submitter->ranges : NULL);
    return submitter;
}

static void copy_locations(id_vec *to, const id_vec *from)
{
    to->count = 0;
    vec_each (location, from)
        vec_push(to, *location);
}

// Replaces all but the job's own locations by the submitter's.
static void put_under(struct process *process, const struct submitter *submitter, size_t job_length,
                      id_vec *locations)
{
    locations->count = job_length;
    caller_append_to(&submitter->caller, process->recording->catalog, MARKER_JOB, locations);
}

void job_source_place_stack(struct process *process, pid_t tid, const struct cpython_frame *frames,
                            size_t count)
{
    struct job_stack *own = &jobs_of(process)->last_placed;
    id_vec *locations = &process->work.locations;
    bool may_be_worker = tid != process->hello.pid && !process->hello.is_read_only;
    own->job_length = may_be_worker ? job_stack_measure(process, frames, count, locations) : 0;
    if (own->job_length)
        copy_locations(&own->locations, locations);
    const struct submitter *submitter = follow_thread(process, tid, own->job_length != 0);
    if (submitter)
        put_under(process, submitter, own->job_length, locations);
}

void job_source_keep_stack(struct process *process, uint64_t key)
{
    struct process_jobs *jobs = jobs_of(process);
    if (!jobs->last_placed.job_length)
        return;
    job_stacks_add(&jobs->stacks, process, key, jobs->last_placed);
    jobs->last_placed = (struct job_stack){0};
}

stack_id job_source_place_kept_stack(struct process *process, pid_t tid, uint64_t key, stack_id sent)
{
    struct process_jobs *jobs = jobs_of(process);
    const struct job_stack *own = job_stacks_find(&jobs->stacks, key);
    const struct submitter *submitter = follow_thread(process, tid, own != NULL);
    if (!own)
        return sent;
    copy_locations(&jobs->locations, &own->locations);
    if (submitter)
        put_under(process, submitter, own->job_length, &jobs->locations);
    return store_intern_stack(process->recording->writer, jobs->locations.at, jobs->locations.count);
}

uint64_t job_source_hash_of_submitter(const struct process *process, pid_t tid)
{
    const struct process_jobs *jobs = jobs_of(process);
    submitter_id id = jobs->running.count ? idmap_get(&jobs->running, (uint32_t)tid) : 0;
    return id ? submitters_at(&jobs->submitters, id)->hash : 0;
}

// Sets an entry of `waiting` or `running`, and passes the reference to it. With the id 0 it removes the
// entry.
static void replace_entry(struct process_jobs *jobs, struct idmap *map, uint64_t key, submitter_id id)
{
    submitter_id before = idmap_get(map, key);
    submitters_release(&jobs->submitters, before);
    if (id == before)
        return;
    if (id)
        idmap_put(map, key, id);
    else
        idmap_remove(map, key);
}

static void limit_waiting_jobs(struct process *process)
{
    if (jobs_of(process)->waiting.count < MOST_WAITING_JOBS)
        return;
    forget_all_jobs(process);
    catalog_warn(process->recording->catalog, "too_many_jobs",
                 "%s jobs were waiting for worker threads at once. They are not under the lines that "
                 "submitted them.",
                 units_format_count(MOST_WAITING_JOBS).text);
}

static void remember_plain_submitter(struct process_jobs *jobs, uint64_t stack_key, submitter_id id)
{
    submitters_retain(&jobs->submitters, id);
    submitters_release(&jobs->submitters, jobs->last_plain.id);
    jobs->last_plain.stack_key = stack_key;
    jobs->last_plain.id = id;
}

// Returns a new reference, or 0 if the stack is not known.
static submitter_id find_submitter(struct process *process, const struct wire_submission *submission)
{
    struct process_jobs *jobs = jobs_of(process);
    const struct job_stack *stack = job_stacks_find(&jobs->stacks, submission->stack_key);
    if (!stack || !stack->locations.count)
        return 0;
    const struct submitter *outer = follow_thread(process, submission->tid, stack->job_length != 0);
    lent_ranges_list(ranges_of_process(process), submission->tid, submission->place,
                     submission->python_context, &jobs->ranges);
    bool is_plain = !outer && !jobs->ranges.count;
    if (is_plain && jobs->last_plain.id && jobs->last_plain.stack_key == submission->stack_key) {
        submitters_retain(&jobs->submitters, jobs->last_plain.id);
        return jobs->last_plain.id;
    }
    submitter_id id =
        submitters_add(&jobs->submitters, process->recording->catalog, stack, outer, &jobs->ranges);
    if (is_plain)
        remember_plain_submitter(jobs, submission->stack_key, id);
    return id;
}

static bool take_submission(struct process *process, const struct ring_record *record)
{
    struct process_jobs *jobs = jobs_of(process);
    struct wire_submission submission;
    if (!ring_record_copy(record, &submission, sizeof submission) || submission.tid <= 0)
        return false;
    const struct cpython_frame *frames = (const void *)((const char *)record->payload + sizeof submission);
    size_t count = (record->size - sizeof submission) / sizeof *frames;
    if (count > WIRE_PYTHON_LIMIT)
        return false;
    if (count)
        job_stacks_add(&jobs->stacks, process, submission.stack_key,
                       job_stack_of_submitter(process, frames, count, submission.is_cut));
    limit_waiting_jobs(process);
    if (record->position >= jobs->trusted_from)
        replace_entry(jobs, &jobs->waiting, submission.job, find_submitter(process, &submission));
    return true;
}

static void set_job_of_thread(struct process *process, pid_t tid, submitter_id id)
{
    struct process_jobs *jobs = jobs_of(process);
    const struct submitter *submitter = submitters_at(&jobs->submitters, id);
    lent_ranges_set(ranges_of_process(process), tid, submitter ? &submitter->ranges : NULL);
    replace_entry(jobs, &jobs->running, (uint32_t)tid, id);
}

static bool take_start(struct process *process, const struct ring_record *record)
{
    struct process_jobs *jobs = jobs_of(process);
    struct wire_job_start start;
    if (!ring_record_copy(record, &start, sizeof start) || start.tid <= 0)
        return false;
    submitter_id id = idmap_get(&jobs->waiting, start.job);
    idmap_remove(&jobs->waiting, start.job);
    set_job_of_thread(process, start.tid, id);
    return true;
}

static bool take_record(struct process *process, const struct ring_record *record)
{
    check_for_losses(process);
    return record->kind == WIRE_SUBMISSION ? take_submission(process, record) : take_start(process, record);
}

static void release_tid(struct process *process, const struct wire_thread *report, int64_t time_ns)
{
    (void)time_ns;
    set_job_of_thread(process, report->tid, 0);
}

static void list_held_ids(const struct recording *recording, struct retired *out)
{
    vec_each (process, &recording->processes)
        submitters_list_labels(&jobs_of(*process)->submitters, &out->of[SWEPT_LABELS].held);
}

static void fini_process(struct process *process)
{
    struct process_jobs *jobs = jobs_of(process);
    idmap_fini(&jobs->waiting);
    idmap_fini(&jobs->running);
    submitters_fini(&jobs->submitters);
    job_stacks_fini(&jobs->stacks);
    vec_fini(&jobs->last_placed.locations);
    vec_fini(&jobs->ranges);
    vec_fini(&jobs->locations);
}

struct event_source job_source = {
    .process_size = sizeof(struct process_jobs),
    .record_kinds = RECORD_KIND(WIRE_SUBMISSION) | RECORD_KIND(WIRE_JOB_START),
    .take_record = take_record,
    .release_tid = release_tid,
    .list_held_ids = list_held_ids,
    .fini_process = fini_process,
};
