#include "record/threads.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cut_text.h"
#include "base/proc.h"
#include "record/perf_event.h"
#include "waits/task_state.h"

#define USUAL_EXIT_NS (30 * MILLISECOND)
enum { STILL_RUNNING = -1 };

static void put_thread(const struct thread_set *set, const struct thread *thread, int64_t end_ns)
{
    store_put(set->recording->writer, STORE_THREADS, STORE_INTEGER(thread->id), STORE_INTEGER(set->process),
              STORE_INTEGER(thread->tid), STORE_TEXT(thread->name), STORE_INTEGER(thread->start_ns),
              STORE_INTEGER_IF(end_ns != STILL_RUNNING, end_ns));
}

static bool rename_thread(struct thread *thread, const char *name, size_t length)
{
    char fitting[sizeof thread->name];
    cut_text_copy(fitting, sizeof fitting, name, strnlen(name, length));
    if (thread->named_by_program || !*fitting || strcmp(thread->name, fitting) == 0)
        return false;
    memcpy(thread->name, fitting, strlen(fitting) + 1);
    return true;
}

static void read_kernel_name(const struct thread_set *set, struct thread *thread)
{
    if (thread->named_by_program || !set->shares_our_pids)
        return;
    SCOPED(drop_memory) char *path = alloc_printf("/proc/%d/task/%d/comm", set->pid, thread->tid);
    SCOPED(drop_vec) buffer name = {0};
    if (buffer_add_file(&name, path, sizeof thread->name) && name.count &&
        rename_thread(thread, name.at, name.count - 1))
        put_thread(set, thread, STILL_RUNNING);
}

static void account(struct thread_set *set, int64_t cpu_ns)
{
    set->accounted_ns += cpu_ns;
    set->recording->accounted_ns += cpu_ns;
}

static void put_cpu(struct thread_set *set, enum event_kind kind, const struct event *event)
{
    gate_put_event(&set->recording->ranges.gate, kind, event);
    account(set, event->value);
}

static void put_unsampled(struct thread_set *set, uint32_t thread, int64_t from_ns, int64_t to_ns,
                          int64_t cpu_ns)
{
    if (cpu_ns <= 0)
        return;
    from_ns = MAX(0, MIN(from_ns, to_ns - cpu_ns));
    uint32_t marker = catalog_marker(set->recording->catalog, MARKER_UNSAMPLED);
    uint32_t stack = store_intern_stack(set->recording->writer, &marker, 1);
    put_cpu(set, EVENT_UNSAMPLED,
            &(struct event){.time_ns = from_ns,
                            .duration_ns = MAX(to_ns - from_ns, 0),
                            .thread = thread,
                            .stack = stack,
                            .value = cpu_ns});
}

static void catch_up(struct thread_set *set, struct thread *thread, int64_t time_ns, int64_t cpu_ns)
{
    put_unsampled(set, thread->id, thread->last_event_ns, time_ns, cpu_ns - thread->accounted_ns);
    thread->accounted_ns = MAX(thread->accounted_ns, cpu_ns);
    thread->last_event_ns = time_ns;
}

static void end_thread(struct thread_set *set, struct thread *thread, int64_t end_ns)
{
    // Less than an interval is as near to the last sample as the time that this sample stands for.
    // Without it, a short thread would lose much of its time.
    int64_t tail_ns = thread->cpu_ns - thread->accounted_ns;
    if (thread->last_stack && tail_ns > 0 && tail_ns <= set->recording->interval_ns)
        put_cpu(set, EVENT_TAIL,
                &(struct event){.time_ns = thread->last_event_ns,
                                .thread = thread->id,
                                .stack = thread->last_stack,
                                .context = thread->last_context,
                                .value = tail_ns});
    else
        catch_up(set, thread, end_ns, thread->cpu_ns);
    put_thread(set, thread, end_ns);
    drop_fd(&thread->perf_fd);
    thread->tid = 0;
    vec_push(&set->ended, (uint32_t)(thread - set->threads.at));
}

struct thread *thread_set_running(const struct thread_set *set, pid_t tid)
{
    uint32_t place = idmap_get(&set->by_tid, (uint32_t)tid);
    return place && tid && set->threads.at[place - 1].tid == tid ? &set->threads.at[place - 1] : NULL;
}

struct thread *thread_set_find(struct thread_set *set, pid_t tid, int64_t time_ns)
{
    struct thread *thread = thread_set_running(set, tid);
    if (thread)
        return thread;
    size_t place = set->ended.count ? set->ended.at[--set->ended.count] : set->threads.count;
    thread = vec_slot(&set->threads, place);
    *thread = (struct thread){.id = ++set->recording->thread_count,
                              .tid = tid,
                              .start_ns = time_ns,
                              .last_event_ns = time_ns,
                              .perf_fd = -1};
    thread->sums =
        (struct thread_sums){.thread = thread->id, .gil_at_ns = time_ns, .run_delay_at_ns = time_ns};
    idmap_put(&set->by_tid, (uint32_t)tid, (uint32_t)place + 1);
    if (set->ever_started++ == 0)
        releases_add_child(&set->recording->releases, set->pid, set->first_id = thread->id);
    put_thread(set, thread, STILL_RUNNING);
    return thread;
}

void thread_set_start(struct thread_set *set, const struct wire_thread *start)
{
    int64_t time_ns = recording_time(set->recording, start->time_ns);
    struct thread *thread = thread_set_running(set, start->tid);
    if (thread) // its end was lost, and the number has come round again
        end_thread(set, thread, time_ns);
    thread = thread_set_find(set, start->tid, time_ns);
    thread->creator = start->creator;
    thread->accounted_ns = recording_round(start->cpu_ns);
    if (set->is_late)
        thread->sums.run_delay_ns = recording_round(start->run_delay_ns);
    else if (set->ever_started == 1) // the kernel's and the loader's work, before the agent ran
        put_unsampled(set, thread->id, time_ns, time_ns, thread->accounted_ns - set->accounted_ns);
    thread->named_by_program = rename_thread(thread, start->name, sizeof start->name);
    if (thread->named_by_program)
        put_thread(set, thread, STILL_RUNNING);
    read_kernel_name(set, thread);
}

void thread_set_end(struct thread_set *set, const struct wire_thread *end)
{
    struct thread *thread = thread_set_running(set, end->tid);
    if (!thread)
        return;
    rename_thread(thread, end->name, sizeof end->name);
    thread->cpu_ns = MAX(thread->cpu_ns, recording_round(end->cpu_ns));
    int64_t time_ns = recording_time(set->recording, end->time_ns);
    thread_sums_add_run_delay(set->recording, &thread->sums, time_ns, end->run_delay_ns);
    thread_sums_add_gil(set->recording, &thread->sums, time_ns, end->gil);
    if (!end->still_running)
        end_thread(set, thread, time_ns);
}

void thread_set_name(struct thread_set *set, pid_t tid, const char *name)
{
    struct thread *thread = thread_set_running(set, tid);
    if (thread && *name) {
        thread->named_by_program = false;
        rename_thread(thread, name, strlen(name));
        thread->named_by_program = true;
        put_thread(set, thread, STILL_RUNNING);
    }
}

void thread_set_name_late(struct thread_set *set, const struct wire_thread *named)
{
    struct thread *thread = thread_set_running(set, named->tid);
    if (thread && rename_thread(thread, named->name, sizeof named->name))
        put_thread(set, thread, STILL_RUNNING);
    if (thread)
        thread->named_by_program = true;
}

void thread_set_name_main(struct thread_set *set, pid_t tid)
{
    struct thread *thread = thread_set_running(set, tid);
    if (thread && rename_thread(thread, "MainThread", sizeof "MainThread")) {
        thread->named_by_program = true;
        put_thread(set, thread, STILL_RUNNING);
    }
}

// An event slows every context switch of its thread a little, so a thread gets one only once it is
// sampled, and at the tick's own rate only if ticks keep missing it. That happens when it shares a
// core and the scheduler always switches it out just before the tick.
static void start_perf_event_if_needed(struct thread_set *set, struct thread *thread, bool was_missed)
{
    const struct recording *recording = set->recording;
    bool below_tick = recording->interval_ns < recording->tick_ns;
    bool missed = recording->interval_ns == recording->tick_ns && was_missed;
    if (thread->perf_tried || set->is_watched || !(below_tick || missed))
        return;
    thread->perf_tried = true;
    SCOPED(drop_memory) char *task = alloc_printf("/proc/%d/task/%d", set->pid, thread->tid);
    errno = EPERM;
    if (set->shares_our_pids && access(task, F_OK) == 0)
        thread->perf_fd = perf_event_start(thread->tid, recording->interval_ns);
    if (below_tick && thread->perf_fd < 0 && errno != ESRCH && errno != ENOENT)
        catalog_warn(recording->catalog, "interval",
                     "Some threads were sampled only at the kernel's tick: perf_event_open: %s.",
                     strerror(errno));
}

struct event thread_set_add_sample(struct thread_set *set, const struct wire_sample *sample, uint32_t stack,
                                   uint32_t context)
{
    struct recording *recording = set->recording;
    int64_t time_ns = recording_time(recording, sample->time_ns);
    struct thread *thread = thread_set_find(set, sample->tid, time_ns);
    int64_t gap_ns = sample->accounted_ns - sample->weight_ns - thread->accounted_ns;
    catch_up(set, thread, time_ns, recording_round(sample->accounted_ns - sample->weight_ns));
    int64_t weight_ns = MAX(recording_round(sample->accounted_ns) - thread->accounted_ns, 0);
    // A sample that stands for one long system call must not put all its time into one instant.
    bool is_long = weight_ns > 2 * MAX(recording->interval_ns, recording->tick_ns);
    int64_t duration_ns = is_long ? MIN(weight_ns, time_ns) : 0;
    struct event event = {.time_ns = time_ns - duration_ns,
                          .duration_ns = duration_ns,
                          .thread = thread->id,
                          .stack = stack,
                          .context = context,
                          .value = weight_ns};
    account(set, weight_ns);
    thread->accounted_ns += weight_ns;

    if (thread->last_stack) { // a thread's first sample comes early
        recording->intervals++;
        recording->intervals_ns += weight_ns;
    } else {
        read_kernel_name(set, thread);
    }
    start_perf_event_if_needed(set, thread, gap_ns > WIRE_LONGEST_GAP / 2 * recording->tick_ns);
    thread->last_sampled_ns = time_ns;
    thread->last_stack = stack;
    thread->last_context = context;
    if (sample->flags & WIRE_HOLDS_GIL) {
        thread->sums.gil_stack = stack;
        thread->sums.gil_context = context;
        thread_sums_add_gil(recording, &thread->sums, time_ns, sample->gil);
    }
    return event;
}

// Each thread that runs has up to an interval that no sample covers yet.
void thread_set_check_pace(struct thread_set *set, int64_t cpu_ns, int64_t time_ns)
{
    int64_t debt_ns = cpu_ns - set->accounted_ns, growth_ns = debt_ns - set->debt_ns, running = 0;
    set->debt_ns = debt_ns;
    if (growth_ns <= 3 * set->recording->tick_ns)
        return;
    vec_each (thread, &set->threads)
        running += thread->tid && thread->last_stack && time_ns - thread->last_sampled_ns < SECOND;
    vec_each (thread, &set->threads)
        if (thread->tid && thread->last_stack && time_ns - thread->last_sampled_ns < SECOND &&
            growth_ns > (2 + running) * set->recording->tick_ns)
            start_perf_event_if_needed(set, thread, true);
}

void thread_set_add_idle(struct thread_set *set, const struct wire_idle *idle)
{
    int64_t time_ns = recording_time(set->recording, idle->time_ns);
    struct thread *thread = thread_set_find(set, idle->tid, time_ns);
    // The time was spent just now, not during a sleep that may reach back before the pause.
    thread->last_event_ns = time_ns;
    catch_up(set, thread, time_ns, recording_round(idle->accounted_ns));
    thread->last_stack = 0;
}

void thread_set_refresh(struct thread_set *set, int proc_fd, int64_t time_ns, bool with_names)
{
    bool with_delays = set->recording->options->records_waits && set->shares_our_pids;
    vec_each (thread, &set->threads) {
        // An agent that came late does not see every thread end.
        if (thread->tid && with_names && set->is_late && !set->is_watched && set->shares_our_pids &&
            !thread->gone_at_ns && !*proc_read(proc_fd, "task/%d/comm", thread->tid).text)
            thread->gone_at_ns = time_ns;
        if (thread->tid && with_names && time_ns - thread->last_sampled_ns < SECOND && thread->last_stack)
            read_kernel_name(set, thread);
        if (thread->tid && with_delays && thread->last_sampled_ns > thread->sums.run_delay_at_ns)
            thread_sums_add_run_delay(set->recording, &thread->sums, time_ns,
                                      task_state_run_delay_ns(proc_fd, thread->tid));
    }
}

void thread_set_finish(struct thread_set *set, int64_t end_ns, int64_t cpu_ns)
{
    vec_each (thread, &set->threads)
        if (thread->tid)
            end_thread(set, thread, thread->gone_at_ns ? thread->gone_at_ns : end_ns);

    // What is left was used by threads that the agent never saw, or after it last heard of one.
    int64_t rest_ns = recording_round(cpu_ns) - set->accounted_ns;
    if (rest_ns > 0 && (set->ever_started != 1 || rest_ns > USUAL_EXIT_NS)) {
        struct thread others = {
            .id = ++set->recording->thread_count, .name = "[other threads]", .start_ns = set->start_ns};
        put_thread(set, &others, end_ns);
        put_unsampled(set, others.id, set->start_ns, end_ns, rest_ns);
    } else {
        put_unsampled(set, set->first_id, set->start_ns, end_ns, rest_ns);
    }
    vec_fini(&set->threads);
    vec_fini(&set->ended);
    idmap_fini(&set->by_tid);
}
