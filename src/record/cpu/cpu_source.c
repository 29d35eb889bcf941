#include "record/cpu/cpu_source.h"

#include "record/cpu/perf_choice.h"
#include "record/memory/arena_samples.h"
#include "record/pools/parallel.h"
#include "record/stacks/sample_stack.h"
#include "record/waits/wait_source.h"

enum { SAMPLES_TO_MEASURE_INTERVAL = 100 };

static bool take_sample(struct process *process, const struct ring_record *record)
{
    struct sample_stack stack;
    if (!sample_stack_read(process, record->payload, record->size, true, NULL, &stack))
        return false;
    arena_samples_take(process, &stack);
    struct recording *recording = process->recording;
    struct thread_set *set = &process->threads;
    int64_t time_ns = recording_time(recording, stack.sample.time_ns);
    struct thread *thread = thread_set_find(set, stack.sample.tid, time_ns);
    if (!thread->last_stack)
        thread_set_read_kernel_name(set, thread);

    struct event event = thread_cpu_add_sample(set, thread, &stack.sample, stack.id, stack.context);
    thread->last_sampled_ns = time_ns;
    thread->last_stack = stack.id;
    thread->last_context = stack.context;
    if (stack.sample.flags & WIRE_HOLDS_GIL) {
        struct thread_sums *sums = &waits_of_thread(thread)->sums;
        thread_sums_set_gil_stack(sums, stack.id, stack.context);
        thread_sums_add_gil(recording, sums, time_ns, stack.sample.gil);
    }

    // A thread pool worker's sample is held until it can be put under the code that gave it the work.
    if (!parallel_take_sample(process, thread, &stack.sample, &event))
        gate_put_event(&recording->gate, EVENT_SAMPLE, &event);
    return true;
}

// While recording is paused, the agent sends this in place of a sample.
static bool take_paused_sample(struct process *process, const struct ring_record *record)
{
    struct wire_paused_sample paused;
    if (!ring_record_copy(record, &paused, sizeof paused) || paused.tid <= 0 ||
        !recording_is_plausible(paused.time_ns) || !recording_is_plausible(paused.accounted_ns))
        return false;
    int64_t time_ns = recording_time(process->recording, paused.time_ns);
    struct thread *thread = thread_set_find(&process->threads, paused.tid, time_ns);
    thread_cpu_add_paused_sample(&process->threads, thread, time_ns, paused.accounted_ns);
    thread->last_stack = 0;
    return true;
}

static bool take_record(struct process *process, const struct ring_record *record)
{
    return record->kind == WIRE_SAMPLE ? take_sample(process, record) : take_paused_sample(process, record);
}

static void put_totals(struct recording *recording)
{
    const struct recording_cpu *cpu = cpu_of_recording(recording);
    int64_t interval_ns = recording->interval_ns;
    if (cpu->intervals >= SAMPLES_TO_MEASURE_INTERVAL)
        interval_ns = recording_round(cpu->intervals_ns / cpu->intervals);
    recording_put_number(recording, "interval_ns", interval_ns);
}

static void fini(struct recording *recording)
{
    thread_groups_fini(&cpu_of_recording(recording)->groups);
}

static void poll_after_drain(struct process *process, int64_t now_ns)
{
    (void)now_ns;
    perf_choice_find_missed(process);
}

static void agent_left(struct process *process)
{
    vec_each (thread, &process->threads.threads) {
        struct thread_cpu *cpu = cpu_of_thread(thread);
        if (thread->tid)
            perf_sampler_stop(&cpu->perf);
        cpu->is_perf_refused = true;
    }
}

static void take_remaining_cpu(struct thread_set *set, thread_id thread, int64_t end_ns, int64_t cpu_ns)
{
    if (set->is_read_only)
        cpu_of_recording(set->recording)->uneven_ns += MAX(cpu_ns, 0);
    thread_cpu_put_unsampled(set, thread, set->start_ns, end_ns, cpu_ns);
}

static void add_thread(struct thread_set *set, struct thread *thread)
{
    thread_cpu_begin(set, thread, thread->start_ns, 0);
}

static void start_thread(struct thread_set *set, struct thread *thread, const struct wire_thread *start)
{
    thread_cpu_begin(set, thread, thread->start_ns, recording_round(start->cpu_ns));
    if (!set->is_read_only && !set->is_injected)
        tick_phases_add_wake(&cpu_of_thread(thread)->phases, thread->start_ns, set->recording->tick_ns);
    if (set->is_injected || set->ever_started != 1)
        return;
    // The first thread's clock has the kernel's and the loader's work, from before the agent ran.
    int64_t before_agent_ns = cpu_of_thread(thread)->ledger.paid_ns - set->accounted_ns;
    thread_cpu_put_unsampled(set, thread->id, thread->start_ns, thread->start_ns, before_agent_ns);
}

static void update_thread(struct thread_set *set, struct thread *thread, const struct wire_thread *report,
                          int64_t time_ns)
{
    thread_cpu_advance(set, thread, time_ns, report->cpu_ns, report->unsampled_ns);
}

static void hold_claims(const claim_vec *claims, struct retired *out)
{
    vec_each (claim, claims)
        source_hold_ids(out, claim->stack, claim->context);
}

// Lists the ids of stacks and contexts that are still in use here, so that they are not dropped from the
// result.
static void list_held_ids(const struct recording *recording, struct retired *out)
{
    vec_each (group, &cpu_of_recording(recording)->groups.all)
        hold_claims(&group->claims, out);
    vec_each (process, &recording->processes)
        vec_each (thread, &(*process)->threads.threads)
            hold_claims(&cpu_of_thread(thread)->ledger.claims, out);
}

struct event_source cpu_source = {
    .recording_size = sizeof(struct recording_cpu),
    .process_size = sizeof(struct process_cpu),
    .thread_size = sizeof(struct thread_cpu),
    .record_kinds = RECORD_KIND(WIRE_SAMPLE) | RECORD_KIND(WIRE_PAUSED_SAMPLE),
    .put_totals = put_totals,
    .finish = perf_choice_warn,
    .fini = fini,
    .take_record = take_record,
    .poll_after_drain = poll_after_drain,
    .agent_left = agent_left,
    .take_remaining_cpu = take_remaining_cpu,
    .add_thread = add_thread,
    .start_thread = start_thread,
    .update_thread = update_thread,
    .end_thread = thread_cpu_end,
    .list_held_ids = list_held_ids,
};
