#include "record/pools/worker.h"

#include "common/base/clock.h"
#include "common/base/numbers.h"

// Workers spin for a while before they sleep, so they too run without a caller, but not for this long.
#define MOST_ALONE_NS (250 * MILLISECOND)
#define LONGEST_LOCK_WAIT_NS MILLISECOND

bool worker_is_signal(enum wire_object object)
{
    return object == WIRE_ON_CONDITION || object == WIRE_ON_FUTEX || object == WIRE_ON_SEMAPHORE ||
           object == WIRE_ON_BARRIER || object == WIRE_ON_DECLARED || object == WIRE_ON_PYTHON_LOCK;
}

bool worker_may_be_lock(const struct wire_wait *wait)
{
    return wait->target.object == WIRE_ON_FUTEX && wait->duration_ns < LONGEST_LOCK_WAIT_NS;
}

void worker_begin(struct worker *worker, const struct worker *creator)
{
    if (worker_role(creator) == WORKER_ON_ITS_OWN)
        worker->woke_as = WORKER_ON_ITS_OWN;
}

enum worker_role worker_role(const struct worker *worker)
{
    if (worker->woke_as == WORKER_ASKED)
        return WORKER_ASKED;
    bool may_work = worker->woke_as == WORKER_UNPROVEN || worker->is_awaited;
    return may_work && !worker->runs_alone ? WORKER_UNPROVEN : WORKER_ON_ITS_OWN;
}

static void forget_time_alone(struct worker *worker)
{
    worker->alone_ns = 0;
    worker->runs_alone = false;
}

static void see_wake_by_another(struct worker *worker, const struct worker_wait *wait)
{
    if (!worker_may_be_lock(wait->sent))
        worker->queue = wait->object;
    if (wait->has_waker && wait->waker_role == WORKER_ASKED) {
        worker->woke_as = WORKER_ASKED;
        worker->asked_on = wait->object;
        worker->has_been_asked = true;
        forget_time_alone(worker);
    } else if (wait->has_waker && wait->waker_role == WORKER_ON_ITS_OWN) {
        // A thread that polls sockets may wake the workers for the next step of a caller's query.
        worker->woke_as = worker->has_been_asked ? WORKER_UNPROVEN : WORKER_ON_ITS_OWN;
    } else if (worker->woke_as == WORKER_ON_ITS_OWN) {
        worker->woke_as = WORKER_UNPROVEN;
    }
}

// A thread that has a queue may sleep or read a socket in the middle of a task. If it does so while no caller
// is there, that is its own routine.
static bool see_wake_by_itself(struct worker *worker, const struct worker_wait *wait)
{
    bool is_in_task = worker->queue && worker->queue != wait->object && wait->has_caller;
    if (!is_in_task) {
        worker->woke_as = WORKER_ON_ITS_OWN;
        worker->queue = 0;
    }
    return is_in_task;
}

static bool is_for_file(const struct wire_wait *wait)
{
    return wait->target.object == WIRE_ON_PATH ||
           (wait->target.object == WIRE_ON_DESCRIPTOR && wait->name[0] == '/');
}

bool worker_see_wait(struct worker *worker, const struct worker_wait *wait)
{
    const struct wire_wait *sent = wait->sent;
    enum wire_object object = sent->target.object;
    if (sent->was_interrupted || sent->is_still_open)
        return false;
    bool is_queue = worker->queue && wait->object == worker->queue;
    bool is_pipe_from_thread = object == WIRE_ON_DESCRIPTOR && (wait->has_waker || is_queue);
    if ((worker_is_signal(object) && !sent->has_timed_out) || is_pipe_from_thread) {
        see_wake_by_another(worker, wait);
        return false;
    }
    // An event loop polls for work, so such a wait never counts as a part of it.
    if (worker_is_signal(object) || wire_is_poll(object)) {
        see_wake_by_itself(worker, wait);
        return false;
    }
    if (object == WIRE_ON_NOTHING || (object == WIRE_ON_DESCRIPTOR && !is_for_file(sent)))
        return see_wake_by_itself(worker, wait);
    return is_for_file(sent) || object == WIRE_ON_MUTEX || object == WIRE_ON_RWLOCK ||
           object == WIRE_ON_GIL || object == WIRE_ON_LOOKUP || object == WIRE_ON_CHILD;
}

bool worker_has_passed_work_on(const struct worker *worker, const struct worker_wait *wait)
{
    bool is_for_result = worker_is_signal(wait->sent->target.object) && !worker_may_be_lock(wait->sent) &&
                         wait->object != worker->asked_on;
    return worker->woke_as == WORKER_ASKED && is_for_result && wait->waker_role == WORKER_UNPROVEN;
}

// A new thread often tells its creator that it has started. That says nothing about what it does later.
void worker_see_awaited(struct worker *worker, enum worker_role role)
{
    if (role != WORKER_ON_ITS_OWN || worker->woke_as != WORKER_ON_ITS_OWN)
        return;
    worker->is_awaited = true;
    forget_time_alone(worker);
}

bool worker_may_be_spinning(const struct worker *worker)
{
    return worker->woke_as == WORKER_UNPROVEN && worker->runs_alone &&
           routine_is_small_loop(&worker->routine);
}

bool worker_see_sample(struct worker *worker, uint64_t shape, int64_t cpu_ns, bool has_caller)
{
    worker->alone_ns = MAX(worker->alone_ns + (has_caller ? -cpu_ns : cpu_ns), 0);
    worker->runs_alone |= worker->alone_ns > MOST_ALONE_NS;
    if (!has_caller)
        routine_add(&worker->routine, shape, cpu_ns);
    if (!has_caller || !worker->runs_alone)
        return has_caller;
    return worker_may_be_spinning(worker) && !routine_has(&worker->routine, shape);
}
