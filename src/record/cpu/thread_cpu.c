#include "record/cpu/thread_cpu.h"

#include "record/core/threads.h"
#include "record/cpu/cpu_source.h"
#include "record/cpu/perf_choice.h"
#include "record/pools/parallel.h"
#include "record/waits/wait_source.h"

static void account(struct thread_set *set, int64_t cpu_ns)
{
    set->accounted_ns += cpu_ns;
    set->recording->accounted_ns += cpu_ns;
}

void thread_cpu_put_unsampled(struct thread_set *set, uint32_t thread, int64_t from_ns, int64_t to_ns,
                              int64_t cpu_ns)
{
    if (cpu_ns <= 0)
        return;
    from_ns = MAX(0, MIN(from_ns, to_ns - cpu_ns));
    uint32_t marker = catalog_marker(set->recording->catalog, MARKER_UNSAMPLED);
    uint32_t stack = store_intern_stack(set->recording->writer, &marker, 1);
    gate_put_event(&set->recording->gate, EVENT_UNSAMPLED,
                   &(struct event){.time_ns = from_ns,
                                   .duration_ns = MAX(to_ns - from_ns, 0),
                                   .thread = thread,
                                   .stack = stack,
                                   .value = cpu_ns});
    account(set, cpu_ns);
}

static void put_unsampled(struct thread_set *set, const struct thread *thread, int64_t time_ns,
                          int64_t cpu_ns)
{
    thread_cpu_put_unsampled(set, thread->id, cpu_of_thread(thread)->last_event_ns, time_ns, cpu_ns);
}

static void put_payment(struct thread_set *set, const struct thread *thread, const struct cpu_claim *payment)
{
    if (payment->cpu_ns <= 0)
        return;
    struct event event = {.time_ns = payment->time_ns,
                          .thread = thread->id,
                          .stack = payment->stack,
                          .context = payment->context,
                          .value = payment->cpu_ns};
    if (!parallel_take_tail(process_of_threads(set), thread, &event))
        gate_put_event(&set->recording->gate, EVENT_TAIL, &event);
    account(set, event.value);
}

void thread_cpu_begin(const struct thread_set *set, struct thread *thread, int64_t time_ns, int64_t clock_ns)
{
    const struct recording *recording = set->recording;
    *cpu_of_thread(thread) =
        (struct thread_cpu){.first_clock_ns = clock_ns, .last_event_ns = time_ns, .perf = PERF_SAMPLER_NONE};
    cpu_ledger_begin(&cpu_of_thread(thread)->ledger, MAX(recording->interval_ns, recording->tick_ns),
                     clock_ns);
}

void thread_cpu_advance(struct thread_set *set, struct thread *thread, int64_t time_ns, int64_t clock_ns,
                        int64_t unsampled_ns)
{
    struct thread_cpu *cpu = cpu_of_thread(thread);
    cpu_ledger_advance(&cpu->ledger, recording_round(clock_ns));
    if (unsampled_ns <= cpu->unsampled_ns)
        return;
    put_unsampled(set, thread, time_ns, cpu_ledger_take(&cpu->ledger, unsampled_ns - cpu->unsampled_ns));
    cpu->unsampled_ns = unsampled_ns;
}

static enum sample_source source_of(const struct wire_sample *sample)
{
    if (sample->called_function)
        return SAMPLE_BY_WRAPPER;
    if (sample->flags & WIRE_BY_PERF_EVENT)
        return SAMPLE_BY_PERF_EVENT;
    return sample->flags & WIRE_BY_KERNEL_TICK ? SAMPLE_BY_KERNEL_TICK : SAMPLE_BY_TICK;
}

// The agent weighs a perf sample as one sampling interval, but the event's real period differs from that.
static int64_t weight_of(const struct thread_set *set, const struct thread *thread,
                         const struct wire_sample *sample)
{
    int64_t period_ns = perf_sampler_period_at(&cpu_of_thread(thread)->perf, sample->time_ns);
    if (source_of(sample) != SAMPLE_BY_PERF_EVENT || !period_ns)
        return sample->weight_ns;
    return part_of(sample->weight_ns, period_ns, set->recording->interval_ns);
}

struct event thread_cpu_add_sample(struct thread_set *set, struct thread *thread,
                                   const struct wire_sample *sample, uint32_t stack, uint32_t context)
{
    struct recording *recording = set->recording;
    struct thread_cpu *cpu = cpu_of_thread(thread);
    int64_t time_ns = recording_time(recording, sample->time_ns);
    int64_t clock_before_ns = cpu->ledger.sampled_at_ns;
    thread_cpu_advance(set, thread, time_ns, sample->accounted_ns, sample->unsampled_ns);

    struct cpu_claim claim = {.time_ns = time_ns,
                              .cpu_ns = weight_of(set, thread, sample),
                              .stack = stack,
                              .context = context,
                              .source = source_of(sample),
                              .holds_gil = sample->flags & WIRE_HOLDS_GIL};
    int64_t missed_ns = cpu_ledger_take_missed(&cpu->ledger, claim.cpu_ns);
    put_unsampled(set, thread, time_ns, missed_ns);
    int64_t paid_ns = cpu_ledger_pay_sample(&cpu->ledger, claim);
    account(set, paid_ns);
    for (struct cpu_claim payment; cpu_ledger_pay_owed(&cpu->ledger, &payment);)
        put_payment(set, thread, &payment);
    cpu->last_event_ns = time_ns;

    struct recording_cpu *totals = cpu_of_recording(recording);
    totals->uneven_ns += missed_ns;
    if (claim.source == SAMPLE_BY_PERF_EVENT || claim.source == SAMPLE_BY_WRAPPER)
        cpu->phases.sampled_fairly_ns += claim.cpu_ns;
    if (thread->last_stack) { // a thread's first sample comes early
        totals->intervals++;
        totals->intervals_ns += MAX(cpu->ledger.clock_ns - clock_before_ns - missed_ns, 0);
    }
    perf_choice_see_sample(set, thread, sample);

    // A sample that stands for one long system call must not put all its time into one instant.
    int64_t duration_ns = paid_ns > 2 * cpu->ledger.spacing_ns ? MIN(paid_ns, time_ns) : 0;
    return (struct event){.time_ns = time_ns - duration_ns,
                          .duration_ns = duration_ns,
                          .thread = thread->id,
                          .stack = stack,
                          .context = context,
                          .value = paid_ns};
}

void thread_cpu_add_paused_sample(struct thread_set *set, struct thread *thread, int64_t time_ns,
                                  int64_t clock_ns)
{
    struct cpu_ledger *ledger = &cpu_of_thread(thread)->ledger;
    cpu_ledger_advance(ledger, recording_round(clock_ns));
    cpu_ledger_forget_claims(ledger);
    // The time was spent just now, not during a sleep that may reach back before the pause.
    cpu_of_thread(thread)->last_event_ns = time_ns;
    put_unsampled(set, thread, time_ns, cpu_ledger_take(ledger, INT64_MAX));
}

void thread_cpu_end(struct thread_set *set, struct thread *thread, int64_t end_ns)
{
    struct recording *recording = set->recording;
    struct thread_cpu *cpu = cpu_of_thread(thread);
    struct recording_cpu *totals = cpu_of_recording(recording);
    struct cpu_ledger *ledger = &cpu->ledger;
    int64_t used_ns = ledger->clock_ns - cpu->first_clock_ns;
    perf_sampler_stop(&cpu->perf);

    int64_t missed_ns = cpu_ledger_take_missed(ledger, 0);
    struct cpu_claim payment;
    while (cpu_ledger_pay_owed_in_part(ledger, &payment))
        put_payment(set, thread, &payment);
    uint64_t kind = thread_groups_kind_of(thread->name, thread->start_function);
    struct thread_group *group = thread_groups_find(&totals->groups, kind, ledger, used_ns);
    if (group && thread_group_settle(group, ledger, &payment)) {
        payment.time_ns = end_ns;
        put_payment(set, thread, &payment);
        struct thread_sums *sums = &waits_of_thread(thread)->sums;
        if (payment.holds_gil && !sums->gil_stack)
            thread_sums_set_gil_stack(sums, payment.stack, payment.context);
    }
    // The last sample gets up to an interval of the rest, which is as near to it as the time that it stands
    // for.
    if (thread->last_stack)
        put_payment(set, thread,
                    &(struct cpu_claim){.time_ns = cpu->last_event_ns,
                                        .cpu_ns = cpu_ledger_take(ledger, recording->interval_ns),
                                        .stack = thread->last_stack,
                                        .context = thread->last_context});
    while (cpu_ledger_pay_unclaimed(ledger, &payment))
        put_payment(set, thread, &payment);

    missed_ns += cpu_ledger_take(ledger, INT64_MAX);
    put_unsampled(set, thread, end_ns, missed_ns);
    totals->uneven_ns += missed_ns;
    cpu->phases.cpu_ns = used_ns;
    if (group)
        tick_phases_add(&group->phases, &cpu->phases);
    else
        totals->uneven_ns += tick_phases_uneven_ns(&cpu->phases, recording->tick_ns);
    cpu_ledger_fini(ledger);
}
