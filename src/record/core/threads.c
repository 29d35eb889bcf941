#include "record/core/threads.h"

#include "common/base/alloc.h"
#include "common/base/buffer.h"
#include "common/base/cut_text.h"
#include "common/base/proc.h"
#include "record/waits/task_state.h"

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

static void end_thread(struct thread_set *set, struct thread *thread, int64_t end_ns)
{
    thread_cpu_end(set, thread, end_ns);
    thread_sums_add_gil(set->recording, &thread->sums, thread->reported_at_ns, thread->reported_gil);
    put_thread(set, thread, end_ns);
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
    *thread = (struct thread){.id = ++set->recording->thread_count, .tid = tid, .start_ns = time_ns};
    thread_cpu_begin(set, thread, time_ns, 0);
    thread->sums = (struct thread_sums){
        .thread = thread->id, .start_ns = time_ns, .gil_at_ns = time_ns, .run_delay_at_ns = time_ns};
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
    thread->start_function = start->start_function;
    thread_cpu_begin(set, thread, time_ns, recording_round(start->cpu_ns));
    if (set->is_injected)
        thread->sums.run_delay_ns = recording_round(start->run_delay_ns);
    else if (set->ever_started == 1) // the kernel's and the loader's work, before the agent ran
        thread_cpu_put_unsampled(set, thread->id, time_ns, time_ns,
                                 thread->cpu.ledger.paid_ns - set->accounted_ns);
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
    int64_t time_ns = recording_time(set->recording, end->time_ns);
    thread_cpu_advance(set, thread, time_ns, end->cpu_ns, end->unsampled_ns);
    thread_sums_add_run_delay(set->recording, &thread->sums, time_ns, end->run_delay_ns);
    thread->reported_gil = end->gil;
    thread->reported_at_ns = time_ns;
    if (!end->still_running)
        end_thread(set, thread, time_ns);
}

void thread_set_name(struct thread_set *set, pid_t tid, const char *name)
{
    struct thread *thread = thread_set_running(set, tid);
    if (thread && *name) {
        thread->named_by_program = false;
        rename_thread(thread, name, strlen(name));
        thread->named_by_program = thread->named_by_annotation = true;
        put_thread(set, thread, STILL_RUNNING);
    }
}

void thread_set_rename(struct thread_set *set, const struct wire_thread *named)
{
    struct thread *thread = thread_set_running(set, named->tid);
    if (!thread || thread->named_by_annotation)
        return;
    bool had_pythons_name = thread->named_by_program;
    thread->named_by_program = false;
    bool has_changed = rename_thread(thread, named->name, sizeof named->name);
    thread->named_by_program = true;
    if (!has_changed)
        return;
    put_thread(set, thread, STILL_RUNNING);
    if (had_pythons_name && ++thread->renamings == 2)
        catalog_warn(set->recording->catalog, "thread_renamed",
                     "A thread changed its name more than once. All its time is under the last name that "
                     "plait saw; ranges can tell its jobs apart.");
}

void thread_set_name_main(struct thread_set *set, pid_t tid)
{
    struct thread *thread = thread_set_running(set, tid);
    if (thread && rename_thread(thread, "MainThread", sizeof "MainThread")) {
        thread->named_by_program = true;
        put_thread(set, thread, STILL_RUNNING);
    }
}

struct event thread_set_add_sample(struct thread_set *set, const struct wire_sample *sample, uint32_t stack,
                                   uint32_t context)
{
    struct recording *recording = set->recording;
    int64_t time_ns = recording_time(recording, sample->time_ns);
    struct thread *thread = thread_set_find(set, sample->tid, time_ns);
    if (!thread->last_stack)
        read_kernel_name(set, thread);
    struct event event = thread_cpu_add_sample(set, thread, sample, stack, context);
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

void thread_set_add_idle(struct thread_set *set, const struct wire_idle *idle)
{
    int64_t time_ns = recording_time(set->recording, idle->time_ns);
    struct thread *thread = thread_set_find(set, idle->tid, time_ns);
    thread_cpu_add_idle(set, thread, time_ns, idle->accounted_ns);
    thread->last_stack = 0;
}

// The recorder may itself have waited for a CPU since its round began, so the time is taken anew.
static void read_run_delay(struct thread_set *set, struct thread *thread, int proc_fd)
{
    int64_t delay_ns = task_state_run_delay_ns(proc_fd, thread->tid);
    int64_t time_ns = recording_time(set->recording, clock_now_ns());
    thread_sums_add_run_delay(set->recording, &thread->sums, time_ns, delay_ns);
}

void thread_set_refresh(struct thread_set *set, int proc_fd, int64_t time_ns, bool with_names)
{
    bool with_delays = set->recording->options->records_waits && set->shares_our_pids;
    vec_each (thread, &set->threads) {
        // An agent that came late does not see every thread end.
        if (thread->tid && with_names && set->is_injected && !set->is_read_only && set->shares_our_pids &&
            !thread->gone_at_ns && !*proc_read(proc_fd, "task/%d/comm", thread->tid).text)
            thread->gone_at_ns = time_ns;
        if (thread->tid && with_names && time_ns - thread->last_sampled_ns < SECOND && thread->last_stack)
            read_kernel_name(set, thread);
        if (thread->tid && with_delays && thread->last_sampled_ns > thread->sums.run_delay_at_ns)
            read_run_delay(set, thread, proc_fd);
    }
}

void thread_set_finish(struct thread_set *set, int64_t end_ns, int64_t cpu_ns)
{
    vec_each (thread, &set->threads)
        if (thread->tid)
            end_thread(set, thread, thread->gone_at_ns ? thread->gone_at_ns : end_ns);

    // What is left was used by threads that the agent never saw, or after it last heard of one.
    int64_t rest_ns = recording_round(cpu_ns) - set->accounted_ns;
    set->recording->uneven_ns += set->is_read_only ? MAX(rest_ns, 0) : 0;
    if (rest_ns > 0 && (set->ever_started != 1 || rest_ns > USUAL_EXIT_NS)) {
        struct thread others = {
            .id = ++set->recording->thread_count, .name = "[other threads]", .start_ns = set->start_ns};
        put_thread(set, &others, end_ns);
        thread_cpu_put_unsampled(set, others.id, set->start_ns, end_ns, rest_ns);
    } else {
        thread_cpu_put_unsampled(set, set->first_id, set->start_ns, end_ns, rest_ns);
    }
    vec_fini(&set->threads);
    vec_fini(&set->ended);
    idmap_fini(&set->by_tid);
}
