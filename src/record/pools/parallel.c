#include "record/pools/parallel.h"

#include "common/base/text.h"
#include "record/core/process.h"
#include "record/cpu/cpu_source.h"
#include "record/pools/pool_source.h"
#include "record/pools/pool_stack.h"

#define LONGEST_SPIN_NS (2 * SECOND)

static int64_t spacing_ns(const struct recording *recording)
{
    return MAX(recording->interval_ns, recording->tick_ns);
}

// The position of the outermost frame in the pool's library, counting from 1 at the leaf; or 0.
static size_t find_entry(const struct stack_workspace *work, const struct library *pool)
{
    uint32_t entry = 0;
    vec_each (frame, &work->native.frames)
        entry = frame->library == pool ? frame->location : entry;
    size_t position = entry ? work->locations.count : 0;
    while (position && work->locations.at[position - 1] != entry)
        position--;
    return position;
}

static void add_caller(struct parallel *parallel, pid_t tid, const struct library *pool)
{
    vec_each (caller, &parallel->callers)
        if (caller->tid == tid && caller->pool == pool)
            return;
    vec_push(&parallel->callers, {.tid = tid, .pool = pool});
}

void parallel_see_thread(struct process *process, pid_t tid, int64_t time_ns, context_id context)
{
    const struct stack_workspace *work = &process->work;
    vec_each (frame, &work->native.frames)
        if (pool_stack_is_pool(frame) &&
            (frame == work->native.frames.at || frame[-1].library != frame->library))
            add_caller(pools_of_process(process), tid, frame->library);
    vec_each (caller, &pools_of_process(process)->callers) {
        size_t entry = caller->tid == tid ? find_entry(work, caller->pool) : 0;
        if (caller->tid != tid || (!entry && !work->native.whole))
            continue;
        struct caller_sample caller_sample = {.time_ns = time_ns};
        if (entry) {
            caller_sample.caller =
                caller_make(work->locations.at + entry - 1, work->locations.count - entry + 1, context);
            caller->last_inside_ns = time_ns;
        }
        vec_push(&caller->samples, caller_sample);
    }
}

// An OpenMP team is made by the thread that it serves. Other pools serve any thread.
static bool is_own_team(const struct pool_caller *caller, pid_t creator)
{
    return caller->pool->pool.kind == POOL_OPENMP && caller->tid == creator;
}

pid_t parallel_likely_caller(const struct parallel *parallel, const struct thread *worker)
{
    const struct pool_caller *latest = NULL;
    vec_each (caller, &parallel->callers) {
        if (caller->pool == worker->pool && is_own_team(caller, worker->creator))
            return caller->tid;
        if (caller->pool == worker->pool && (!latest || caller->last_inside_ns > latest->last_inside_ns))
            latest = caller;
    }
    return latest ? latest->tid : 0;
}

void parallel_add_work(struct process *process, const struct thread *worker, const struct event *event)
{
    const id_vec *locations = &process->work.locations;
    size_t entry = process->work.native.whole ? find_entry(&process->work, worker->pool) : 0;
    struct pool_work work = {.event = *event,
                             .pool = worker->pool,
                             .tid = worker->tid,
                             .creator = worker->creator,
                             .context_from = parallel_likely_caller(pools_of_process(process), worker)};
    for (size_t i = 0; i < (entry ? entry : locations->count); i++)
        vec_push(&work.stack, locations->at[i]);
    vec_push(&pools_of_process(process)->held, work);
}

struct candidate {
    const struct caller_sample *caller_sample; // NULL for none
    int64_t distance_ns;
    pid_t tid;
    bool is_inside;
};

// Finds the caller's nearest sample inside the library, and whether the caller was inside it at that time.
static struct candidate consider(const struct pool_caller *caller, int64_t time_ns, int64_t near_ns)
{
    struct candidate found = {.distance_ns = INT64_MAX, .tid = caller->tid};
    bool was_inside = false, comes_inside = false, has_next = false;
    vec_each (caller_sample, &caller->samples) {
        if (caller_sample->time_ns <= time_ns) {
            was_inside = caller_sample->caller.stack.count;
        } else if (!has_next) {
            has_next = true;
            comes_inside = caller_sample->caller.stack.count;
        }
        if (caller_sample->caller.stack.count &&
            llabs(caller_sample->time_ns - time_ns) < found.distance_ns) {
            found.caller_sample = caller_sample;
            found.distance_ns = llabs(caller_sample->time_ns - time_ns);
        }
    }
    found.is_inside = (was_inside && comes_inside) || found.distance_ns <= near_ns;
    // A caller that has not been sampled since it was inside is asleep there, until its workers are done.
    return was_inside || found.distance_ns < LONGEST_SPIN_NS ? found : (struct candidate){0};
}

// Finds the caller of a worker's sample, and returns its tid; or 0 if there is none. If several threads were
// inside the library, the caller is ambiguous.
static pid_t choose(const struct process *process, const struct pool_work *work, struct caller *out)
{
    struct candidate best = {0};
    vec_each (caller, &pools_of_process(process)->callers) {
        if (caller->pool != work->pool)
            continue;
        struct candidate other = consider(caller, work->event.time_ns + work->event.duration_ns,
                                          spacing_ns(process->recording) / 2);
        if (!other.caller_sample)
            continue;
        bool is_certain = is_own_team(caller, work->creator);
        bool is_better = !best.is_inside &&
                         (!best.caller_sample || other.is_inside || other.distance_ns < best.distance_ns);
        if (is_certain || is_better) {
            best = other;
            caller_fini(out);
            *out = caller_copy(&other.caller_sample->caller);
        } else if (other.is_inside) {
            caller_add_alternative(out, &other.caller_sample->caller);
        }
        if (is_certain)
            break;
    }
    return best.tid;
}

static void put_work(struct process *process, struct pool_work *work)
{
    struct recording *recording = process->recording;
    SCOPED(caller_fini) struct caller caller = {0};
    pid_t caller_tid = choose(process, work, &caller);
    if (caller.is_ambiguous)
        catalog_warn(
            recording->catalog, "ambiguous_caller",
            "Several threads called into %s at once. Its workers' time then is under " MARKER_AMBIGUOUS
            ", and in no range.",
            text_file_name(work->pool->named.path));
    if (caller_tid) {
        if (caller.is_ambiguous || (work->context_from && work->context_from != caller_tid))
            work->event.context = caller.context;
        caller_append_to(&caller, recording->catalog, MARKER_PARALLEL, &work->stack);
        work->event.stack = store_intern_stack(recording->writer, work->stack.at, work->stack.count);
    }
    if (work->pool->pool.hides_spinning)
        catalog_warn(recording->catalog, "spin_unknown",
                     "%s has no symbols, so some of its workers' busy waiting may not show as " MARKER_SPIN
                     ".",
                     text_file_name(work->pool->named.path));
    struct thread *worker = thread_set_running(&process->threads, work->tid);
    if (worker && worker->last_stack) {
        worker->last_stack = (uint32_t)work->event.stack;
        // CPU time that is charged to this sample later must get the new stack too.
        cpu_ledger_restack(&cpu_of_thread(worker)->ledger, work->event.time_ns + work->event.duration_ns,
                           (uint32_t)work->event.stack, (uint32_t)work->event.context);
    }
    gate_put_event(&recording->gate, EVENT_SAMPLE, &work->event);
    vec_fini(&work->stack);
}

// Of a caller's samples before `time_ns` only two are still needed: the last, and the last inside the
// library.
static void forget_before(struct pool_caller *caller, int64_t time_ns)
{
    size_t last = 0, last_inside = 0, kept = 0;
    for (size_t i = 0; i < caller->samples.count && caller->samples.at[i].time_ns < time_ns; i++) {
        last = i;
        last_inside = caller->samples.at[i].caller.stack.count ? i : last_inside;
    }
    for (size_t i = 0; i < caller->samples.count; i++) {
        if (i >= last || i == last_inside)
            caller->samples.at[kept++] = caller->samples.at[i];
        else
            caller_fini(&caller->samples.at[i].caller);
    }
    caller->samples.count = kept;
}

static void pool_caller_fini(struct pool_caller *caller)
{
    vec_each (caller_sample, &caller->samples)
        caller_fini(&caller_sample->caller);
    vec_fini(&caller->samples);
}

void parallel_settle(struct process *process, int64_t time_ns)
{
    struct parallel *parallel = pools_of_process(process);
    int64_t ready_ns = time_ns - MIN(8 * spacing_ns(process->recording), SECOND / 4);
    size_t ready = 0;
    for (; ready < parallel->held.count && parallel->held.at[ready].event.time_ns <= ready_ns; ready++)
        put_work(process, &parallel->held.at[ready]);
    vec_drop_first(&parallel->held, ready);
    for (size_t i = parallel->callers.count; i-- > 0;) {
        struct pool_caller *caller = &parallel->callers.at[i];
        forget_before(caller, ready_ns);
        if (caller->last_inside_ns < ready_ns && !thread_set_running(&process->threads, caller->tid)) {
            pool_caller_fini(caller);
            *caller = parallel->callers.at[--parallel->callers.count];
        }
    }
}

void parallel_fini(struct parallel *parallel)
{
    vec_each (caller, &parallel->callers)
        pool_caller_fini(caller);
    vec_fini(&parallel->callers);
    vec_fini(&parallel->held);
}
