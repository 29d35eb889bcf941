#include "record/waits/thread_sums.h"

// The kernel adds a stay in the queue only once it is over, so what is new can have begun before the sum was
// last read. Only what does not fit into the thread's recorded life is left out.
void thread_sums_add_run_delay(struct recording *recording, struct thread_sums *sums, int64_t time_ns,
                               int64_t delay_ns)
{
    int64_t more_ns = MIN(recording_round(delay_ns) - sums->run_delay_ns, time_ns - sums->start_ns);
    int64_t from_ns = MIN(sums->run_delay_at_ns, time_ns - more_ns);
    if (more_ns > 0 && recording->options->records_waits)
        gate_put_event(&recording->gate, EVENT_RUNNABLE,
                       &(struct event){.time_ns = from_ns,
                                       .duration_ns = time_ns - from_ns,
                                       .thread = sums->thread,
                                       .value = more_ns});
    sums->run_delay_ns = MAX(sums->run_delay_ns, recording_round(delay_ns));
    sums->run_delay_at_ns = MAX(sums->run_delay_at_ns, time_ns);
}

// What is less than a microsecond waits for the next time.
static void put_gil_sum(struct recording *recording, enum event_kind kind, struct event event,
                        uint64_t sum_ticks, uint64_t *accounted_ticks)
{
    double tick_ns = recording->clock.tick_ns;
    double more_ns = sum_ticks > *accounted_ticks ? (double)(sum_ticks - *accounted_ticks) * tick_ns : 0;
    event.value = more_ns < 1e16 ? recording_round((int64_t)more_ns) : 0;
    if (!event.value || !recording->options->records_waits)
        return;
    *accounted_ticks += (uint64_t)((double)event.value / tick_ns);
    if (!event.stack) {
        location_id marker = catalog_marker(recording->catalog, MARKER_UNSAMPLED);
        event.stack = store_intern_stack(recording->writer, &marker, 1);
    }
    gate_put_event(&recording->gate, kind, &event);
}

static void put_gil(struct recording *recording, struct thread_sums *sums, struct event event,
                    struct wire_gil gil)
{
    event.thread = sums->thread;
    put_gil_sum(recording, EVENT_GIL_HELD, event, gil.held, &sums->gil.held);
    put_gil_sum(recording, EVENT_GIL_BLOCKED, event, gil.others_waited, &sums->gil.others_waited);
}

void thread_sums_set_gil_stack(struct thread_sums *sums, uint32_t stack, uint32_t context)
{
    sums->gil_stack = stack;
    sums->gil_context = context;
}

void thread_sums_add_gil(struct recording *recording, struct thread_sums *sums, int64_t time_ns,
                         struct wire_gil gil)
{
    int64_t from_ns = MIN(sums->gil_at_ns, time_ns);
    put_gil(recording, sums,
            (struct event){.time_ns = from_ns,
                           .duration_ns = time_ns - from_ns,
                           .stack = sums->gil_stack,
                           .context = sums->gil_context},
            gil);
    sums->gil_at_ns = MAX(sums->gil_at_ns, time_ns);
}

void thread_sums_add_gil_wait(struct recording *recording, struct thread_sums *sums, struct wire_gil gil,
                              const struct event *wait)
{
    if (gil.held <= sums->gil.held)
        return;
    double held = (double)(gil.held - sums->gil.held);
    double others_waited =
        (double)(MAX(gil.others_waited, sums->gil.others_waited) - sums->gil.others_waited);
    double share = MIN((double)wait->value / recording->clock.tick_ns / held, 1);
    put_gil(recording, sums,
            (struct event){.time_ns = wait->time_ns,
                           .duration_ns = wait->duration_ns,
                           .stack = wait->stack,
                           .context = wait->context},
            (struct wire_gil){sums->gil.held + (uint64_t)(share * held),
                              sums->gil.others_waited + (uint64_t)(share * others_waited)});
}
