#include "record/pools/parallel.h"

#include "common/base/text.h"
#include "record/cpu/cpu_source.h"
#include "record/pools/choice.h"
#include "record/pools/errand.h"
#include "record/pools/pool_source.h"
#include "record/pools/pool_stack.h"
#include "record/ranges/range_source.h"
#include "record/waits/wait_log.h"

// A thread may be kept off the CPU between the end of a wait and its record.
#define LATE_RECORD_NS (100 * MILLISECOND)
// A write to a pipe is recorded before it is made, and its reader may begin to wait in between.
#define LATE_WRITE_NS SECOND
// How long a thread takes from one wait to the next, if it does nothing but send the first one's record.
#define WAKING_NS (200 * MICROSECOND)

// A worker may be the caller of another pool, as when it runs a loop with OpenMP.
enum { MOST_NESTED_POOLS = 4 };

static struct pool *pool_of(const struct process *process, const struct library *library)
{
    return pools_find(&pools_of_process(process)->pools, library);
}

// The threads of a listed pool are known to be workers.
static enum worker_role role_in(const struct library *pool, const struct thread *thread)
{
    if (pool->pool.kind != POOL_NONE)
        return WORKER_ASKED;
    return thread ? worker_role(&pools_of_thread(thread)->worker) : WORKER_UNPROVEN;
}

static bool is_worker(const struct thread *thread)
{
    return thread && thread->pool && role_in(thread->pool, thread) != WORKER_ON_ITS_OWN;
}

static const struct library *find_own_pool(const struct process *process, const struct thread *thread)
{
    const struct native_frame *start = pool_stack_find_start(&process->work.native);
    if (!start)
        return NULL;
    bool may_be_found = pools_are_found_by_behaviour(process) && !pools_of_thread(thread)->is_pythons &&
                        pool_stack_may_have_pool(start->library);
    return pool_stack_is_pool(start) || may_be_found ? start->library : NULL;
}

void parallel_see_stack(struct process *process, struct thread *thread, stack_id stack)
{
    const struct stack_workspace *work = &process->work;
    // In a read-only attach a sample may have no native frames, and then does not say where its thread began.
    if (work->native.whole && work->native.frames.count && thread->tid != process->hello.pid)
        thread->pool = find_own_pool(process, thread);
    if (!thread->pool)
        return;
    struct pool *pool = pool_of(process, thread->pool);
    if (!pool->has_workers)
        pool_objects_find_static(&pool->objects, &process->space, thread->pool);
    pool->has_workers = true;
    worker_stacks_add(&pools_of_process(process)->stacks, stack, thread->pool, work->locations.at,
                      pool_stack_count_after_start(work));
}

static struct held_work make_work(const struct library *pool, const struct thread *thread,
                                  enum event_kind kind, const struct event *event)
{
    return (struct held_work){.kind = kind,
                              .wait.event.event = *event,
                              .pool = pool,
                              .tid = thread->tid,
                              .creator = thread->creator,
                              .role = role_in(pool, thread),
                              .nested_context = (context_id)event->context};
}

static int64_t end_of(const struct held_work *work)
{
    return work->wait.event.event.time_ns + work->wait.event.event.duration_ns;
}

// The callers of a listed pool run meanwhile, so their ranges are read as of the worker's very sample.
static void read_likely_ranges(struct process *process, const struct thread *thread,
                               const struct wire_sample *sample, struct held_work *work)
{
    struct range_streams *ranges = ranges_of_process(process);
    const struct pool *pool = pool_of(process, thread->pool);
    const struct pool_caller *likely = choice_likely_caller(pool, thread->creator);
    work->likely_caller = likely ? likely->tid : 0;
    if (pool_is_listed(pool))
        work->likely_context = range_streams_context_of_caller(ranges, work->likely_caller, sample);
    else if (likely)
        work->likely_context = pool_caller_last_visit(likely)->caller.context;
    if (work->likely_context)
        work->nested_context = range_streams_context(ranges, sample, work->likely_context);
}

bool parallel_take_sample(struct process *process, struct thread *thread, const struct wire_sample *sample,
                          const struct event *event)
{
    int64_t time_ns = recording_time(process->recording, sample->time_ns);
    struct sighting sighting = {
        .kind = VISIT_RUNS, .from_ns = time_ns, .to_ns = time_ns, .context = (context_id)event->context};
    pools_see(process, thread, &sighting);
    bool may_be_spinning = thread->pool && worker_may_be_spinning(&pools_of_thread(thread)->worker);
    if (!is_worker(thread) && !may_be_spinning)
        return false;
    struct held_work work = make_work(thread->pool, thread, EVENT_SAMPLE, event);
    read_likely_ranges(process, thread, sample, &work);
    vec_push(&pools_of_process(process)->held, work);
    return true;
}

static bool is_last_sample_awaited(const struct parallel *parallel, const struct thread *thread)
{
    for (size_t i = parallel->held.count; thread->last_stack && i-- > 0;) {
        const struct held_work *work = &parallel->held.at[i];
        if (work->kind == EVENT_SAMPLE && work->tid == thread->tid)
            return work->is_awaited;
    }
    return false;
}

// A short thread may have had no sample of its own, and gets the stack of another, which then says whether it
// is a worker. The stack of a sample that has been passed on is already under its caller.
bool parallel_take_tail(struct process *process, const struct thread *thread, const struct event *event)
{
    struct parallel *parallel = pools_of_process(process);
    const struct library *pool = worker_stacks_find_pool(&parallel->stacks, (stack_id)event->stack);
    if (pool && (thread->pool || thread->last_stack))
        pool = thread->pool;
    if (!pool || event->time_ns <= parallel->settled_ns || role_in(pool, thread) == WORKER_ON_ITS_OWN)
        return false;
    struct held_work work = make_work(pool, thread, EVENT_TAIL, event);
    work.is_awaited = work.role == WORKER_UNPROVEN && is_last_sample_awaited(parallel, thread);
    vec_push(&parallel->held, work);
    return true;
}

void parallel_see_release(struct process *process, struct wire_target target,
                          const struct sample_stack *stack)
{
    struct thread *thread = thread_set_running(&process->threads, stack->sample.tid);
    int64_t time_ns = recording_time(process->recording, stack->sample.time_ns);
    struct sighting sighting = {
        .kind = VISIT_WAKES, .from_ns = time_ns, .to_ns = time_ns, .context = stack->context};
    if (target.object != WIRE_ON_DESCRIPTOR)
        sighting.signal = target.address;
    pools_see(process, thread, &sighting);
    // This is kept even if there is no native thread yet. A new one may not have had a CPU to announce
    // itself.
    struct wake wake = {.object = wakes_object_of(target),
                        .time_ns = time_ns,
                        .tid = thread->tid,
                        .pool = thread->pool,
                        .role = thread->pool ? role_in(thread->pool, thread) : WORKER_UNPROVEN};
    wakes_add(&pools_of_process(process)->wakes, wake);
}

void parallel_see_thread_start(struct process *process, const struct sample_stack *stack)
{
    struct thread *thread = thread_set_running(&process->threads, stack->sample.tid);
    pools_see_thread_start(process, thread, recording_time(process->recording, stack->sample.time_ns),
                           stack->context);
}

static struct sighting sighting_of_wait(const struct shared_wait *wait, int64_t end_ns)
{
    enum wire_object object = wait->target.object;
    return (struct sighting){.kind = VISIT_WAITS,
                             .from_ns = wait->event.event.time_ns,
                             .to_ns = end_ns,
                             .context = (context_id)wait->event.event.context,
                             .signal = worker_is_signal(object) ? wait->target.address : 0,
                             .may_be_for_workers = worker_is_signal(object) || object == WIRE_ON_THREAD ||
                                                   object == WIRE_ON_DESCRIPTOR};
}

void parallel_see_open_wait(struct process *process, pid_t tid, const struct shared_wait *wait)
{
    struct sighting sighting = sighting_of_wait(wait, STILL_WAITING);
    pools_see(process, thread_set_running(&process->threads, tid), &sighting);
}

// For a wait that a thread of a pool has ended. That matters if the waiter is one of the pool's callers.
static void see_answer(struct process *process, const struct thread *waiter, const struct wake *wake)
{
    struct pool_caller *caller = visitor_find(&pools_of_thread(waiter)->visitor, wake->pool);
    if (!caller || !caller->counts || pool_caller_last_visit(caller)->left_ns)
        return;
    if (wake->role != WORKER_ON_ITS_OWN)
        pool_see_answer(caller);
    const struct thread *waker = thread_set_running(&process->threads, wake->tid);
    if (waker)
        worker_see_awaited(&pools_of_thread(waker)->worker, wake->role);
}

// The role that a wake passes on to the worker.
static enum worker_role role_of_waker(struct process *process, struct pool *pool, const struct wake *wake)
{
    if (wake->pool == pool->library || wake->role == WORKER_ON_ITS_OWN)
        return wake->role;
    bool is_caller = pool_see_wake(&pools_of_process(process)->pools, pool, wake->tid, wake->time_ns);
    return is_caller ? WORKER_ASKED : WORKER_UNPROVEN;
}

// For a worker's wait on a kind of object that may tell it of work. It is within a task only if the worker is
// known to wait for work elsewhere.
static bool is_within_task(struct pool *pool, struct worker *worker, const struct worker_wait *wait,
                           const struct event *event)
{
    struct idle_waits *idle = &pool->idle_waits;
    stack_id stack = (stack_id)event->stack;
    if (!wait->has_caller || event->time_ns <= pool->asked_at_ns) {
        idle_waits_add(idle, wait->object, stack);
        worker->idle_object = wait->object;
    }
    // Rust's condition variables take their mutex again as they wake, and that is a futex of its own.
    bool is_still_waking =
        wait->sent->target.object == WIRE_ON_FUTEX && event->time_ns - worker->idle_until_ns < WAKING_NS;
    if (is_still_waking || idle_waits_has_like(idle, wait->object, stack)) {
        worker->idle_until_ns = event->time_ns + event->duration_ns;
        return false;
    }
    return worker_role(worker) == WORKER_ASKED && idle_waits_has_object(idle, worker->idle_object);
}

// Workers that are new, or still spin after their last task, take work without being woken. A worker that
// waits for them stands for its caller meanwhile, even if that has left the library.
static void mark_awaited_samples(struct parallel *parallel, const struct library *pool,
                                 const struct event *wait)
{
    for (size_t i = parallel->held.count; i-- > 0;) {
        struct held_work *work = &parallel->held.at[i];
        if (work->kind == EVENT_WAIT || work->pool != pool)
            continue;
        bool is_earlier = end_of(work) < wait->time_ns;
        if (is_earlier && work->kind == EVENT_SAMPLE)
            return;
        work->is_awaited |= !is_earlier && end_of(work) <= wait->time_ns + wait->duration_ns;
    }
}

bool parallel_take_wait(struct process *process, struct thread *thread, const struct wire_wait *sent,
                        const struct shared_wait *wait)
{
    struct parallel *parallel = pools_of_process(process);
    const struct event *event = &wait->event.event;
    struct sighting sighting = sighting_of_wait(wait, event->time_ns + event->duration_ns);
    sighting.has_timed_out = sent->has_timed_out;

    uint64_t object = wakes_object_of(sent->target);
    bool is_for_descriptor = sent->target.object == WIRE_ON_DESCRIPTOR;
    int64_t earliest_ns = event->time_ns - (is_for_descriptor ? LATE_WRITE_NS : 0);
    bool may_be_woken = sighting.may_be_for_workers && !sent->has_timed_out;
    const struct wake *wake = may_be_woken ? wakes_find(&parallel->wakes, object, earliest_ns) : NULL;
    // The write that hands work over may itself have to wait, and that is no wait for the result.
    if (is_for_descriptor && wake && wake->tid == thread->tid) {
        sighting.may_be_for_workers = false;
        wake = NULL;
    }
    pools_see(process, thread, &sighting);

    if (wake && wake->pool && !worker_may_be_lock(sent))
        see_answer(process, thread, wake);
    if (!thread->pool)
        return false;

    struct pool *pool = pool_of(process, thread->pool);
    struct worker_wait seen = {.sent = sent,
                               .object = object,
                               .has_waker = wake != NULL,
                               .waker_role = wake ? role_of_waker(process, pool, wake) : WORKER_UNPROVEN,
                               .has_caller = pool_may_have_caller(pool)};
    struct worker *worker = &pools_of_thread(thread)->worker;
    if (wake && wake->pool == thread->pool && worker_has_passed_work_on(worker, &seen))
        mark_awaited_samples(parallel, thread->pool, event);
    bool is_part_of_work =
        worker_is_signal(sent->target.object) && is_within_task(pool, worker, &seen, event);
    is_part_of_work |= worker_see_wait(worker, &seen);
    if (!is_part_of_work || !is_worker(thread))
        return false;
    struct held_work work = make_work(thread->pool, thread, EVENT_WAIT, event);
    work.wait = *wait;
    vec_push(&parallel->held, work);
    return true;
}

static void warn_if_ambiguous(const struct process *process, const struct pool *pool,
                              const struct caller *caller)
{
    if (caller->is_ambiguous)
        catalog_warn(process->recording->catalog, "ambiguous_caller",
                     "Several calls into %s had work in progress at once. Its workers' time then is "
                     "under " MARKER_AMBIGUOUS ", and may be in no range.",
                     text_file_name(pool->library->named.path));
}

static struct question make_question(const struct process *process, const struct library *pool,
                                     const struct thread *thread, int64_t time_ns)
{
    const struct recording *recording = process->recording;
    return (struct question){.pool = pool_of(process, pool),
                             .time_ns = time_ns,
                             .near_ns = MAX(recording->interval_ns, recording->tick_ns) / 2,
                             .creator = thread ? thread->creator : 0,
                             .may_outlast_call = role_in(pool, thread) == WORKER_ASKED};
}

// If the caller is a worker itself, this continues its stack with that of its own caller, and so on.
static void add_outer_callers(struct process *process, int64_t time_ns, struct choice *choice)
{
    pid_t tid = choice->tid;
    const struct library *pool = choice->own_pool;
    for (int depth = 1; pool && depth < MOST_NESTED_POOLS; depth++) {
        const struct thread *thread = thread_set_running(&process->threads, tid);
        if (role_in(pool, thread) == WORKER_ON_ITS_OWN)
            return;
        struct question question = make_question(process, pool, thread, time_ns);
        struct choice outer = choice_make(&question);
        if (!outer.tid)
            return;
        warn_if_ambiguous(process, question.pool, &outer.caller);
        caller_append_to(&outer.caller, process->recording->catalog, MARKER_PARALLEL, &choice->caller.stack);
        if (!choice->caller.context)
            choice->caller.context = outer.caller.context;
        caller_fini(&outer.caller);
        tid = outer.tid;
        pool = outer.own_pool;
    }
}

// For a choice that is going to be used.
static void complete_choice(struct process *process, const struct question *question, struct choice *choice)
{
    warn_if_ambiguous(process, question->pool, &choice->caller);
    add_outer_callers(process, question->time_ns, choice);
}

static struct choice find_caller(struct process *process, const struct question *question)
{
    struct choice choice = choice_make(question);
    complete_choice(process, question, &choice);
    return choice;
}

static stack_id join_stacks(struct process *process, stack_id own, const struct caller *caller)
{
    struct recording *recording = process->recording;
    SCOPED(drop_vec) id_vec stack = {0};
    worker_stacks_copy(&pools_of_process(process)->stacks, own, &stack);
    caller_append_to(caller, recording->catalog, MARKER_PARALLEL, &stack);
    return store_intern_stack(recording->writer, stack.at, stack.count);
}

struct errand parallel_note_errand(struct process *process, pid_t tid, stack_id stack)
{
    // A new thread may have sent only the key of a stack that another has had. So the stack says whether it
    // is in a pool.
    const struct library *pool = worker_stacks_find_pool(&pools_of_process(process)->stacks, stack);
    const struct thread *thread = pool ? thread_set_running(&process->threads, tid) : NULL;
    if (!thread || role_in(pool, thread) == WORKER_ON_ITS_OWN)
        return (struct errand){0};
    return (struct errand){stack, thread->creator, role_in(pool, thread) == WORKER_ASKED};
}

// Each wait that began early enough was either seen open by the previous poll, or has a record that has been
// read since.
int64_t parallel_known_until_ns(const struct process *process)
{
    return pools_of_process(process)->waits_seen_until_ns - LATE_RECORD_NS;
}

void parallel_put_under_caller(struct process *process, struct errand errand, struct event *event)
{
    event->stack = errand.stack;
    const struct library *pool = worker_stacks_find_pool(&pools_of_process(process)->stacks, errand.stack);
    if (!pool)
        return;
    struct question question = make_question(process, pool, NULL, event->time_ns);
    question.creator = errand.creator;
    question.may_outlast_call = errand.may_outlast_call;
    struct choice choice = find_caller(process, &question);
    if (choice.tid)
        event->stack = join_stacks(process, errand.stack, &choice.caller);
    if (!event->context)
        event->context = choice.caller.context;
    caller_fini(&choice.caller);
}

uint64_t parallel_version(const struct process *process, pid_t tid)
{
    const struct pools *pools = &pools_of_process(process)->pools;
    const struct thread *thread = pools->all.count ? thread_set_running(&process->threads, tid) : NULL;
    if (!is_worker(thread))
        return 0;
    return 2 * pool_of(process, thread->pool)->version + 1 + (role_in(thread->pool, thread) == WORKER_ASKED);
}

// If the caller's ranges turn out to be others than were read with the sample, the worker's own come first.
static context_id choose_context(const struct held_work *work, const struct pool *pool,
                                 const struct choice *choice)
{
    context_id own = (context_id)work->wait.event.event.context;
    bool is_likely_one = !choice->caller.is_ambiguous && !choice->own_pool &&
                         (!choice->tid || !work->likely_caller || choice->tid == work->likely_caller);
    if (work->kind == EVENT_SAMPLE && pool_is_listed(pool) && is_likely_one)
        return work->nested_context;
    if (choice->tid && choice->caller.context == work->likely_context)
        return work->nested_context;
    return own ? own : choice->caller.context;
}

// NULL if it has ended.
static struct thread *thread_of(const struct process *process, const struct held_work *work)
{
    struct thread *thread = thread_set_running(&process->threads, work->tid);
    return thread && thread->id == work->wait.event.event.thread ? thread : NULL;
}

// For the sample of a thread that no caller is known to have woken.
static bool is_work_for_caller(struct process *process, const struct held_work *work, bool has_caller)
{
    const struct event *event = &work->wait.event.event;
    const struct thread *thread = thread_of(process, work);
    if (!thread)
        return has_caller && work->role == WORKER_UNPROVEN;
    SCOPED(drop_vec) id_vec stack = {0};
    worker_stacks_copy(&pools_of_process(process)->stacks, (stack_id)event->stack, &stack);
    return worker_see_sample(&pools_of_thread(thread)->worker, routine_shape_of(&stack), event->value,
                             has_caller);
}

// CPU time that is added to the sample later must get its new stack too.
static void restack_later_time(struct process *process, const struct held_work *work)
{
    const struct event *event = &work->wait.event.event;
    struct thread *thread = thread_of(process, work);
    if (!thread)
        return;
    cpu_ledger_restack(&cpu_of_thread(thread)->ledger, end_of(work), (stack_id)event->stack,
                       (context_id)event->context);
    if (thread->last_stack && thread->last_sampled_ns == end_of(work)) {
        thread->last_stack = (stack_id)event->stack;
        thread->last_context = (context_id)event->context;
    }
}

static void warn_if_spin_is_hidden(const struct process *process, const struct library *pool)
{
    if (pool->pool.hides_spinning)
        catalog_warn(process->recording->catalog, "spin_unknown",
                     "%s has no symbols, so some of its workers' busy waiting may not show as " MARKER_SPIN
                     ".",
                     text_file_name(pool->named.path));
}

static void put_under_caller(struct process *process, struct held_work *work)
{
    struct event *event = &work->wait.event.event;
    struct pool *pool = pool_of(process, work->pool);
    bool is_sample = work->kind == EVENT_SAMPLE;
    if (is_sample && work->role != WORKER_ON_ITS_OWN)
        pool_see_work(pool, end_of(work));
    struct question question = make_question(process, work->pool, NULL, end_of(work));
    question.creator = work->creator;
    question.may_outlast_call = (work->role == WORKER_ASKED && work->kind != EVENT_WAIT) ||
                                (work->role == WORKER_UNPROVEN && work->is_awaited);
    struct choice choice = choice_make(&question);
    if (is_sample && work->role != WORKER_ASKED && !is_work_for_caller(process, work, choice.tid != 0)) {
        caller_fini(&choice.caller);
        return;
    }
    complete_choice(process, &question, &choice);
    event->context = choose_context(work, pool, &choice);
    if (choice.tid)
        event->stack = join_stacks(process, (stack_id)event->stack, &choice.caller);
    caller_fini(&choice.caller);
    if (is_sample) {
        warn_if_spin_is_hidden(process, work->pool);
        restack_later_time(process, work);
    }
}

static void put_work(struct process *process, struct held_work *work)
{
    const struct event *event = &work->wait.event.event;
    if (worker_stacks_find_pool(&pools_of_process(process)->stacks, (stack_id)event->stack))
        put_under_caller(process, work);
    if (work->kind == EVENT_WAIT)
        wait_log_put(process, &work->wait);
    else
        gate_put_event(&process->recording->gate, work->kind, event);
}

void parallel_settle(struct process *process, int64_t time_ns)
{
    struct parallel *parallel = pools_of_process(process);
    size_t kept = 0;
    vec_each (work, &parallel->held) {
        if (end_of(work) <= time_ns)
            put_work(process, work);
        else
            parallel->held.at[kept++] = *work;
    }
    parallel->held.count = kept;
    parallel->settled_ns = MAX(parallel->settled_ns, time_ns);
}

void parallel_fini(struct parallel *parallel)
{
    pools_fini(&parallel->pools);
    wakes_fini(&parallel->wakes);
    worker_stacks_fini(&parallel->stacks);
    vec_fini(&parallel->held);
}
