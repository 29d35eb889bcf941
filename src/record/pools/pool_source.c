#include "record/pools/pool_source.h"

#include "common/base/proc.h"
#include "record/cpu/cpu_source.h"
#include "record/pools/errand.h"
#include "record/waits/task_state.h"
#include "record/waits/wait_source.h"

// Among very many threads, the looks at open waits may never catch up.
#define LONGEST_HOLD_NS SECOND

// A thread that has run for longer than this since its last sample cannot be sampled.
enum { MOST_SPACINGS_SINCE_SAMPLE = 10 };

static void flush_process(struct process *process)
{
    parallel_settle(process, recording_time(process->recording, process->last_seen_ns));
}

static void caught_up(struct process *process)
{
    pools_of_process(process)->has_caught_up = true;
}

static void poll_after_drain(struct process *process, int64_t now_ns)
{
    struct parallel *parallel = pools_of_process(process);
    if (!parallel->has_caught_up)
        return;
    int64_t known_ns = parallel_known_until_ns(process);
    parallel_settle(process, known_ns);
    pools_forget_before(&parallel->pools, &process->threads, known_ns);
    parallel->waits_seen_until_ns = MAX(waits_of_process(process)->open_waits.seen_until_ns,
                                        recording_time(process->recording, now_ns) - LONGEST_HOLD_NS);
    parallel->has_caught_up = false;
}

static void stop_process(struct process *process)
{
    parallel_settle(process, INT64_MAX);
}

// A program that outlives the recording does not report its threads' CPU clocks. Each worker has used some
// time since its last sample, and in a large pool that adds up.
static void end_process(struct process *process, int64_t end_ns, bool lives_on)
{
    struct thread_set *set = &process->threads;
    if (!lives_on || set->is_read_only || !set->shares_our_pids)
        return;
    // The clocks have gone on since the process's was read, and the total must stay that one's.
    int64_t unknown_ns = process->cpu_ns - set->accounted_ns;
    vec_each (thread, &set->threads)
        if (thread->tid)
            unknown_ns -= cpu_ledger_unpaid_ns(&cpu_of_thread(thread)->ledger);
    vec_each (thread, &set->threads) {
        if (!thread->tid || !thread->pool)
            continue;
        const struct cpu_ledger *ledger = &cpu_of_thread(thread)->ledger;
        struct proc_text schedstat = proc_read(process->proc_fd, "task/%d/schedstat", thread->tid);
        int64_t used_ns = MIN(task_state_parse_clock(schedstat.text).cpu_ns - ledger->clock_ns, unknown_ns);
        if (used_ns <= 0 || used_ns > MOST_SPACINGS_SINCE_SAMPLE * ledger->spacing_ns)
            continue;
        unknown_ns -= used_ns;
        thread_cpu_advance(set, thread, end_ns, ledger->clock_ns + used_ns, 0);
    }
}

static void fini_process(struct process *process)
{
    parallel_fini(pools_of_process(process));
}

static void start_thread(struct thread_set *set, struct thread *thread, const struct wire_thread *start)
{
    struct process *process = process_of_threads(set);
    struct thread_pools *state = pools_of_thread(thread);
    // After an attach, no thread's start has been seen.
    state->is_pythons = start->name[0] && start->start_function;
    if (!state->is_pythons && thread->tid != process->hello.pid)
        pools_of_process(process)->pools.has_native_threads = true;
    const struct thread *creator = thread_set_running(set, thread->creator);
    if (creator)
        worker_begin(&state->worker, &pools_of_thread(creator)->worker);
}

static void end_thread(struct thread_set *set, struct thread *thread, int64_t end_ns)
{
    (void)set;
    visitor_end(&pools_of_thread(thread)->visitor, end_ns);
}

// Lists the ids of stacks and contexts that are still in use here, so that they are not dropped from the
// result.
static void list_held_ids(const struct recording *recording, struct retired *out)
{
    vec_each (process, &recording->processes) {
        const struct parallel *parallel = pools_of_process(*process);
        pools_list_held_ids(&parallel->pools, out);
        vec_each (work, &parallel->held) {
            const struct event *event = &work->wait.event.event;
            source_hold_ids(out, (stack_id)event->stack, (context_id)event->context);
            source_hold_ids(out, 0, work->likely_context);
            source_hold_ids(out, 0, work->nested_context);
        }
    }
}

struct event_source pool_source = {
    .process_size = sizeof(struct parallel),
    .thread_size = sizeof(struct thread_pools),
    .flush_process = flush_process,
    .caught_up = caught_up,
    .poll_after_drain = poll_after_drain,
    .stop_process = stop_process,
    .end_process = end_process,
    .fini_process = fini_process,
    .start_thread = start_thread,
    .end_thread = end_thread,
    .list_held_ids = list_held_ids,
};
