#include "record/pools/visits.h"

#include "common/base/alloc.h"
#include "record/pools/choice.h"
#include "record/pools/pool_source.h"
#include "record/pools/pool_stack.h"

#define LONG_BREAK_NS (100 * MILLISECOND)

enum {
    MOST_SITES = 4096,
    // A call that wakes the workers may now and then find them awake. Its wait counts as its own for this
    // many such times in a row.
    CREDIT_OF_OWN_WAKE = 3,
};

bool pools_are_found_by_behaviour(const struct process *process)
{
    const struct record_options *options = process->recording->options;
    return pools_of_process(process)->pools.has_native_threads && *process->python &&
           (options->records_waits || options->memory_interval);
}

static struct pool *find_pool(const struct pools *pools, const struct library *library)
{
    vec_each (pool, &pools->all)
        if ((*pool)->library == library)
            return *pool;
    return NULL;
}

struct pool *pools_find(struct pools *pools, const struct library *library)
{
    struct pool *pool = find_pool(pools, library);
    if (!pool) {
        pool = NEW(struct pool);
        pool->library = library;
        vec_push(&pools->all, pool);
    }
    return pool;
}

struct pool_caller *visitor_find(const struct visitor *visitor, const struct library *library)
{
    vec_each (caller, &visitor->callers)
        if ((*caller)->pool->library == library)
            return *caller;
    return NULL;
}

static void learn(struct idmap *sites, uint64_t site, uint32_t value)
{
    if (sites->count >= MOST_SITES)
        idmap_fini(sites);
    if (value)
        idmap_put(sites, site, value);
    else
        idmap_remove(sites, site);
}

static void forget_hand_over(struct pool_caller *caller)
{
    caller_fini(&caller->uncollected.caller);
    caller->uncollected = (struct hand_over){0};
}

static void forget_backlog(struct backlog *backlog)
{
    caller_fini(&backlog->caller);
    *backlog = (struct backlog){0};
}

// For when the thread has waited for all that it has handed over.
static void forget_collected(struct pool_caller *caller)
{
    forget_hand_over(caller);
    forget_backlog(&caller->backlog);
}

// Calls of one thread may well be in the same ranges, which are then certain.
static void add_other_call(struct caller *caller, const struct caller *other)
{
    context_id shared_context = caller->context == other->context ? caller->context : 0;
    caller_add_alternative(caller, other);
    caller->context = shared_context;
}

// For when the thread is in a call that may hand over work, and has not collected that of another.
static void add_to_backlog(struct backlog *backlog, const struct pool_caller *caller, struct pool_entry entry)
{
    const struct hand_over *hand_over = &caller->uncollected;
    if (!hand_over->may_be_collected_later || hand_over->call == entry.call)
        return;
    if (backlog->site && backlog->time_ns > caller->pool->rested_from_ns) {
        add_other_call(&backlog->caller, &hand_over->caller);
    } else {
        forget_backlog(backlog);
        backlog->caller = caller_copy(&hand_over->caller);
    }
    backlog->site = hand_over->site;
    backlog->time_ns = hand_over->time_ns;
}

struct caller pool_caller_of_visit(const struct pool *pool, const struct visit *visit)
{
    const struct backlog *backlog = &visit->backlog;
    struct caller caller = caller_copy(&visit->caller);
    bool may_outlast_call = backlog->site && idmap_get(&pool->asynchronous_wakes, backlog->site) &&
                            !idmap_get(&pool->synchronous_wakes, backlog->site);
    bool have_workers_rested =
        pool->rested_from_ns > backlog->time_ns && pool->rested_from_ns + LONG_BREAK_NS < visit->from_ns;
    if (may_outlast_call && !have_workers_rested)
        add_other_call(&caller, &backlog->caller);
    return caller;
}

static void note_hand_over(struct pool_caller *caller, const struct visit *visit, struct pool_entry entry)
{
    add_to_backlog(&caller->backlog, caller, entry);
    forget_hand_over(caller);
    caller->woke_at_ns = visit->from_ns;
    // A call that has waited may release a lock on its way out, which hands over nothing.
    caller->uncollected = (struct hand_over){.site = entry.site,
                                             .call = entry.call,
                                             .time_ns = visit->from_ns,
                                             .may_be_collected_later = entry.call != caller->waited_in_call,
                                             .caller = caller_copy(&visit->caller)};
}

// Some libraries return as soon as they have woken their workers, and a later call waits for the result. The
// work then belongs to the first call, so the wait's visit gets that one's stack.
static void match_with_hand_over(struct pool_caller *caller, struct visit *wait, struct pool_entry entry)
{
    struct pool *pool = caller->pool;
    struct hand_over *hand_over = &caller->uncollected;
    // All functions that are called through ctypes have one site, once their own frames are gone.
    uint64_t site = entry.is_frameless ? entry.call : entry.site;
    uint32_t credit = idmap_get(&pool->waits_in_same_call, site);
    caller->waited_in_call = entry.call;
    if (hand_over->call != entry.call && !hand_over->may_be_collected_later)
        return;
    learn(&pool->waits_for_workers, entry.site, true);
    if (hand_over->call == entry.call) {
        learn(&pool->waits_in_same_call, site, CREDIT_OF_OWN_WAKE);
        learn(&pool->synchronous_wakes, hand_over->site, true);
    } else if (credit && hand_over->finished_wait_count) {
        forget_collected(caller);
    } else if (credit) {
        add_to_backlog(&caller->backlog, caller, entry);
        learn(&pool->waits_in_same_call, site, credit - 1);
    } else {
        learn(&pool->asynchronous_wakes, hand_over->site, true);
        hand_over->is_being_collected = true;
        caller_fini(&wait->caller);
        wait->caller = caller_copy(&hand_over->caller);
    }
}

// Whether the thread is still in the call that has begun to collect the result. JAX, for one, waits first for
// an array to be scheduled and then for its data. A wait at the same site again may be the next call from
// that line, which collects other work.
static bool goes_on_collecting(const struct pool_caller *caller, struct pool_entry entry,
                               enum visit_kind kind)
{
    const struct hand_over *hand_over = &caller->uncollected;
    if (kind == VISIT_WAKES || entry.call != caller->waited_in_call ||
        pool_caller_last_visit(caller)->left_ns)
        return false;
    for (size_t i = 0; i < hand_over->finished_wait_count; i++)
        if (hand_over->finished_waits[i] == entry.site)
            return false;
    return true;
}

static void note_finished_wait(struct pool_caller *caller)
{
    struct hand_over *hand_over = &caller->uncollected;
    if (hand_over->is_being_collected && hand_over->finished_wait_count < MOST_COLLECTING_WAITS)
        hand_over->finished_waits[hand_over->finished_wait_count++] = pool_caller_last_visit(caller)->site;
    else
        forget_collected(caller);
}

static void follow_hand_overs(struct pool_caller *caller, struct visit *visit, struct pool_entry entry,
                              const struct sighting *sighting)
{
    bool is_collecting = caller->uncollected.finished_wait_count > 0;
    if (is_collecting && !goes_on_collecting(caller, entry, sighting->kind))
        forget_collected(caller);
    if (sighting->kind == VISIT_WAKES) {
        note_hand_over(caller, visit, entry);
    } else if (sighting->may_be_for_workers) {
        match_with_hand_over(caller, visit, entry);
    } else if (sighting->kind == VISIT_RUNS && entry.call != caller->uncollected.call && !is_collecting) {
        // One sample may be of a call on its way to wait. More show that the thread has begun other work.
        caller->uncollected.later_samples++;
        if (caller->uncollected.later_samples > 1) {
            add_to_backlog(&caller->backlog, caller, entry);
            forget_hand_over(caller);
        }
    }
    visit->backlog = caller->backlog;
    visit->backlog.caller = caller_copy(&caller->backlog.caller);
    if (sighting->kind == VISIT_STARTS_THREAD)
        add_to_backlog(&visit->backlog, caller, entry);
}

static bool is_like(const struct visit *last, const struct visit *next)
{
    const id_vec *a = &last->caller.stack, *b = &next->caller.stack;
    return !last->left_ns && last->kind == next->kind && last->caller.context == next->caller.context &&
           a->count == b->count && memcmp(a->at, b->at, a->count * sizeof *a->at) == 0;
}

static void add_visit(const struct stack_workspace *work, struct pool_caller *caller, struct pool_entry entry,
                      const struct sighting *sighting, int64_t seen_before_ns)
{
    size_t inner_count = entry.position - 1;
    if (caller->visits.count)
        seen_before_ns = MAX(seen_before_ns, pool_caller_last_visit(caller)->from_ns);
    int64_t from_ns = MAX(sighting->from_ns, seen_before_ns);
    struct visit visit = {.kind = sighting->kind,
                          .from_ns = from_ns,
                          .to_ns = MAX(sighting->to_ns, from_ns),
                          .seen_before_ns = seen_before_ns,
                          .site = entry.site,
                          .caller = caller_make(work->locations.at + inner_count,
                                                work->locations.count - inner_count, sighting->context)};
    if (!pool_is_listed(caller->pool))
        follow_hand_overs(caller, &visit, entry, sighting);
    if (!caller->visits.count || !is_like(pool_caller_last_visit(caller), &visit))
        caller->pool->version++;
    vec_push(&caller->visits, visit);
    caller->last_call = entry.call;
}

static void note_leaving(struct pool_caller *caller, int64_t time_ns)
{
    struct visit *last = pool_caller_last_visit(caller);
    if (last->left_ns)
        return;
    last->left_ns = MAX(MAX(time_ns, last->to_ns), 1);
    caller->pool->version++;
}

// Returns whether the sighting is of the very wait that had been seen open.
static bool end_open_wait(struct pool_caller *caller, const struct sighting *sighting, int64_t seen_before_ns)
{
    struct visit *last = pool_caller_last_visit(caller);
    if (last->to_ns != STILL_WAITING)
        return false;
    bool is_same_wait = sighting->kind == VISIT_WAITS && sighting->from_ns < seen_before_ns;
    last->to_ns = MAX(is_same_wait ? sighting->to_ns : sighting->from_ns, last->from_ns);
    return is_same_wait;
}

// The GIL is taken and released on the way into and out of calls that hand over nothing.
static bool is_only_for_gil(const struct process *process, const struct pool *pool,
                            const struct sighting *sighting)
{
    return !pool_is_listed(pool) && sighting->kind != VISIT_RUNS && !sighting->may_be_for_workers &&
           pool_stack_ends_in_interpreter(&process->work.native);
}

// Without Python above it, a call could be a part of the program that only started the interpreter.
static bool may_call(const struct thread *thread, const struct pool *pool, struct pool_entry entry)
{
    return entry.position && (pool_is_listed(pool) || entry.is_from_python || thread->pool);
}

// A function that ends in a wait or a release may have left the stack by then. Such a sighting is known by
// its object, or by being in the call that was last seen in the library. `caller` may be NULL.
static struct pool_entry find_frameless_entry(const struct process *process, const struct pool *pool,
                                              const struct pool_caller *caller,
                                              const struct sighting *sighting)
{
    if (!sighting->signal || !pool->has_workers || pool_is_listed(pool))
        return (struct pool_entry){0};
    const struct native_frame *frame = pool_stack_find_libc_caller(&process->work.native);
    if (!frame || !pool_stack_may_have_pool(frame->library))
        return (struct pool_entry){0};
    const struct pool *other = find_pool(&pools_of_process(process)->pools, frame->library);
    if (other && other->has_workers)
        return (struct pool_entry){0};

    struct pool_entry entry = pool_stack_find_frameless_entry(&process->work, frame);
    bool is_same_call = caller && sighting->kind == VISIT_WAITS && caller->last_call == entry.call;
    // A sample on its way from the release to the wait has no frame in the library either.
    bool may_be_inside = is_same_call && (!pool_caller_last_visit(caller)->left_ns ||
                                          pool_caller_last_visit(caller)->kind == VISIT_WAKES);
    bool is_inside = may_be_inside || pool_objects_has(&pool->objects, sighting->signal);
    return is_inside && entry.is_from_python ? entry : (struct pool_entry){0};
}

static struct pool_entry find_entry(const struct process *process, const struct pool *pool,
                                    const struct pool_caller *caller, const struct sighting *sighting)
{
    struct pool_entry entry = pool_stack_find_entry(&process->work, pool->library);
    return entry.position ? entry : find_frameless_entry(process, pool, caller, sighting);
}

// A wait that had been seen open may turn out to be a visit only as a worker ends it.
static int64_t last_seen_elsewhere_ns(const struct visitor *visitor, const struct sighting *sighting)
{
    bool was_seen_open =
        visitor->waits_since_ns && sighting->kind == VISIT_WAITS && sighting->from_ns < visitor->seen_ns;
    return was_seen_open ? visitor->waits_since_ns : visitor->seen_ns;
}

static void see_known_caller(struct process *process, const struct thread *thread, struct pool_caller *caller,
                             const struct sighting *sighting)
{
    const struct visitor *visitor = &pools_of_thread(thread)->visitor;
    if (!end_open_wait(caller, sighting, visitor->seen_ns)) {
        struct pool_entry entry = find_entry(process, caller->pool, caller, sighting);
        bool is_inside = may_call(thread, caller->pool, entry);
        caller->counts |= entry.is_from_python;
        if (is_inside && !is_only_for_gil(process, caller->pool, sighting))
            add_visit(&process->work, caller, entry, sighting, last_seen_elsewhere_ns(visitor, sighting));
        else if (!is_inside && process->work.native.whole)
            note_leaving(caller, sighting->from_ns);
    }
}

// Whether being in the library makes a new caller of the thread.
static bool is_worth_following(const struct process *process, const struct thread *thread,
                               const struct native_frame *frame, const struct sighting *sighting)
{
    if (pool_stack_is_pool(frame))
        return true;
    if (!pools_are_found_by_behaviour(process) || !pool_stack_may_have_pool(frame->library) ||
        frame->library == thread->pool)
        return false;
    const struct pool *pool = find_pool(&pools_of_process(process)->pools, frame->library);
    return sighting->kind != VISIT_RUNS || (pool && pool->has_workers);
}

static void add_new_caller(struct process *process, const struct thread *thread,
                           const struct library *library, const struct sighting *sighting)
{
    struct visitor *visitor = &pools_of_thread(thread)->visitor;
    struct pool *pool = pools_find(&pools_of_process(process)->pools, library);
    struct pool_entry entry = find_entry(process, pool, NULL, sighting);
    // A worker is in another library mostly to run a task from there. It counts once it wakes a thread there.
    bool counts = pool_is_listed(pool) || entry.is_from_python;
    if (!may_call(thread, pool, entry) || is_only_for_gil(process, pool, sighting) ||
        (!counts && sighting->kind != VISIT_WAKES))
        return;
    struct pool_caller *caller = NEW(struct pool_caller);
    *caller =
        (struct pool_caller){.pool = pool, .tid = thread->tid, .own_pool = thread->pool, .counts = counts};
    add_visit(&process->work, caller, entry, sighting, last_seen_elsewhere_ns(visitor, sighting));
    vec_push(&pool->callers, caller);
    vec_push(&visitor->callers, caller);
}

// An open wait is read from outside the ring, and can overtake the thread's earlier records. A read-only
// attach also keeps a sample back while it waits for its native stack, which never comes if the thread has
// gone to sleep. Such a sighting must not be taken for the end of the wait.
static bool is_outdated(const struct visitor *visitor, const struct sighting *sighting)
{
    if (sighting->kind == VISIT_RUNS)
        return sighting->to_ns < visitor->seen_ns;
    // The two times at which one wait is said to have begun may differ a little, so its middle is compared.
    int64_t middle_ns = sighting->from_ns + (sighting->to_ns - sighting->from_ns) / 2;
    return middle_ns < visitor->waits_since_ns;
}

static void add_new_callers(struct process *process, const struct thread *thread,
                            const struct sighting *sighting)
{
    const struct visitor *visitor = &pools_of_thread(thread)->visitor;
    const struct library *callee = NULL;
    vec_each (frame, &process->work.native.frames) {
        if (frame->library != callee && is_worth_following(process, thread, frame, sighting) &&
            !visitor_find(visitor, frame->library))
            add_new_caller(process, thread, frame->library, sighting);
        callee = frame->library;
    }
    vec_each (pool, &pools_of_process(process)->pools.all) {
        const struct library *library = (*pool)->library;
        if (library != thread->pool && !visitor_find(visitor, library) &&
            find_frameless_entry(process, *pool, NULL, sighting).position)
            add_new_caller(process, thread, library, sighting);
    }
}

static void note_workers_object(struct process *process, const struct thread *thread, uint64_t address)
{
    const struct native_frame *frame = pool_stack_find_libc_caller(&process->work.native);
    if (frame && frame->library == thread->pool)
        pool_objects_add(&pools_find(&pools_of_process(process)->pools, thread->pool)->objects, address);
}

void pools_see(struct process *process, struct thread *thread, const struct sighting *sighting)
{
    struct visitor *visitor = &pools_of_thread(thread)->visitor;
    bool is_listed_worker = thread->pool && thread->pool->pool.kind != POOL_NONE;
    if (is_listed_worker || is_outdated(visitor, sighting))
        return;
    if (thread->pool && sighting->signal)
        note_workers_object(process, thread, sighting->signal);
    vec_each (caller, &visitor->callers)
        see_known_caller(process, thread, *caller, sighting);
    add_new_callers(process, thread, sighting);

    bool is_open = sighting->to_ns == STILL_WAITING;
    vec_each (caller, &visitor->callers) {
        const struct visit *last = pool_caller_last_visit(*caller);
        bool has_waited_here = sighting->may_be_for_workers && last->kind == VISIT_WAITS && !last->left_ns;
        if (has_waited_here && !is_open && !sighting->has_timed_out)
            note_finished_wait(*caller);
    }
    int64_t seen_ns = is_open ? recording_time(process->recording, process->last_seen_ns) : sighting->to_ns;
    visitor->seen_ns = MAX(visitor->seen_ns, seen_ns);
    visitor->waits_since_ns = is_open ? sighting->from_ns : 0;
}

static bool has_visited_in_call(const struct pool_caller *caller, uint64_t call, context_id context)
{
    const struct visit *last = pool_caller_last_visit(caller);
    return caller->last_call == call && last->caller.context == context &&
           (!last->left_ns || last->kind == VISIT_STARTS_THREAD);
}

// A call that finds no idle worker may start one in place of waking it, so the work that follows need not be
// the previous call's. But most threads are started for other reasons. So this visit is no hand-over, and the
// caller leaves at once: it counts only for workers that may go on after that.
void pools_see_thread_start(struct process *process, struct thread *thread, int64_t time_ns,
                            context_id context)
{
    const struct visitor *visitor = &pools_of_thread(thread)->visitor;
    struct sighting sighting = {
        .kind = VISIT_STARTS_THREAD, .from_ns = time_ns, .to_ns = time_ns, .context = context};
    if (thread->pool || time_ns < visitor->seen_ns || visitor->waits_since_ns)
        return;
    vec_each (place, &pools_of_process(process)->pools.all) {
        const struct pool *pool = *place;
        if (!pool->has_workers || pool_is_listed(pool))
            continue;
        struct pool_entry entry = pool_stack_find_entry(&process->work, pool->library);
        struct pool_caller *caller = visitor_find(visitor, pool->library);
        if (!may_call(thread, pool, entry) || (caller && has_visited_in_call(caller, entry.call, context)))
            continue;
        if (caller) {
            note_leaving(caller, time_ns);
            add_visit(&process->work, caller, entry, &sighting, visitor->seen_ns);
        } else {
            add_new_caller(process, thread, pool->library, &sighting);
            caller = visitor_find(visitor, pool->library);
        }
        if (caller)
            note_leaving(caller, time_ns);
    }
}

bool pool_may_have_caller(const struct pool *pool)
{
    vec_each (caller, &pool->callers)
        if ((*caller)->counts && !pool_caller_last_visit(*caller)->left_ns)
            return true;
    return false;
}

static bool is_called_by(const struct pool *pool, const struct pool *other)
{
    vec_each (caller, &pool->callers)
        if ((*caller)->counts && (*caller)->own_pool == other->library)
            return true;
    return false;
}

bool pool_see_wake(struct pools *pools, struct pool *pool, pid_t waker, int64_t time_ns)
{
    vec_each (place, &pool->callers) {
        struct pool_caller *caller = *place;
        if (caller->tid != waker || caller->woke_at_ns < time_ns)
            continue;
        // A worker that wakes the pool which called its own only reports that it is done.
        if (!caller->counts)
            caller->counts = !is_called_by(pools_find(pools, caller->own_pool), pool);
        pool->has_seen_wakes |= caller->counts;
        if (caller->counts)
            pool->asked_at_ns = MAX(pool->asked_at_ns, time_ns);
        return caller->counts;
    }
    return false;
}

void pool_see_answer(struct pool_caller *caller)
{
    caller->pool->has_seen_wakes = true;
    learn(&caller->pool->waits_for_workers, pool_caller_last_visit(caller)->site, true);
}

void pool_see_work(struct pool *pool, int64_t time_ns)
{
    if (!pool->last_work_ns || time_ns - pool->last_work_ns > LONG_BREAK_NS) {
        pool->rested_from_ns = pool->last_work_ns;
        pool->busy_since_ns = time_ns;
    }
    pool->last_work_ns = MAX(pool->last_work_ns, time_ns);
}

void visitor_end(struct visitor *visitor, int64_t end_ns)
{
    vec_each (caller, &visitor->callers) {
        end_open_wait(*caller, &(struct sighting){.from_ns = end_ns, .to_ns = end_ns}, visitor->seen_ns);
        note_leaving(*caller, end_ns);
    }
    vec_fini(&visitor->callers);
}

static void visit_fini(struct visit *visit)
{
    caller_fini(&visit->caller);
    forget_backlog(&visit->backlog);
}

// Of the visits that began before `time_ns`, only the last is still needed.
static void forget_visits_before(struct pool_caller *caller, int64_t time_ns)
{
    size_t old = 0;
    while (old + 1 < caller->visits.count && caller->visits.at[old + 1].from_ns < time_ns)
        visit_fini(&caller->visits.at[old++]);
    vec_drop_first(&caller->visits, old);
}

static void free_caller(struct pool_caller *caller)
{
    vec_each (visit, &caller->visits)
        visit_fini(visit);
    vec_fini(&caller->visits);
    forget_hand_over(caller);
    forget_backlog(&caller->backlog);
    free(caller);
}

static void remove_from_thread(const struct thread_set *threads, const struct pool_caller *caller)
{
    const struct thread *thread = thread_set_running(threads, caller->tid);
    if (!thread)
        return;
    struct visitor *visitor = &pools_of_thread(thread)->visitor;
    for (size_t i = visitor->callers.count; i-- > 0;)
        if (visitor->callers.at[i] == caller)
            visitor->callers.at[i] = visitor->callers.at[--visitor->callers.count];
}

// However long ago a caller has left, the workers may still be busy with its work. That holds for the last
// one to leave, and for one that has woken them since they last rested.
static bool may_have_work_left(const struct pool_caller *caller, const struct thread_set *threads,
                               int64_t last_to_leave_ns)
{
    const struct visit *last = pool_caller_last_visit(caller);
    bool has_woken = last->kind == VISIT_WAKES && last->to_ns > caller->pool->rested_from_ns &&
                     thread_set_running(threads, caller->tid);
    return caller->pool->has_workers && caller->counts && (last->to_ns == last_to_leave_ns || has_woken);
}

static void forget_callers_before(struct pool *pool, const struct thread_set *threads, int64_t time_ns)
{
    int64_t last_to_leave_ns = 0;
    vec_each (caller, &pool->callers) {
        forget_visits_before(*caller, time_ns);
        const struct visit *last = pool_caller_last_visit(*caller);
        if ((*caller)->counts && last->left_ns)
            last_to_leave_ns = MAX(last_to_leave_ns, last->to_ns);
    }
    for (size_t i = pool->callers.count; i-- > 0;) {
        struct pool_caller *caller = pool->callers.at[i];
        int64_t left_ns = pool_caller_last_visit(caller)->left_ns;
        if (!left_ns || left_ns > time_ns - LONGEST_SPIN_NS ||
            may_have_work_left(caller, threads, last_to_leave_ns))
            continue;
        remove_from_thread(threads, caller);
        free_caller(caller);
        pool->callers.at[i] = pool->callers.at[--pool->callers.count];
    }
}

void pools_forget_before(struct pools *pools, const struct thread_set *threads, int64_t time_ns)
{
    vec_each (pool, &pools->all)
        forget_callers_before(*pool, threads, time_ns);
}

void pools_list_held_ids(const struct pools *pools, struct retired *out)
{
    vec_each (pool, &pools->all) {
        vec_each (caller, &(*pool)->callers) {
            source_hold_ids(out, 0, (*caller)->uncollected.caller.context);
            vec_each (visit, &(*caller)->visits)
                source_hold_ids(out, 0, visit->caller.context);
        }
    }
}

void pools_fini(struct pools *pools)
{
    vec_each (place, &pools->all) {
        struct pool *pool = *place;
        vec_each (caller, &pool->callers)
            free_caller(*caller);
        vec_fini(&pool->callers);
        idmap_fini(&pool->waits_for_workers);
        idmap_fini(&pool->waits_in_same_call);
        idmap_fini(&pool->asynchronous_wakes);
        idmap_fini(&pool->synchronous_wakes);
        idle_waits_fini(&pool->idle_waits);
        pool_objects_fini(&pool->objects);
        free(pool);
    }
    vec_fini(&pools->all);
}
