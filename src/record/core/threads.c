#include "record/core/threads.h"

#include "common/base/alloc.h"
#include "common/base/buffer.h"
#include "common/base/cut_text.h"
#include "common/base/proc.h"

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

void thread_set_read_kernel_name(const struct thread_set *set, struct thread *thread)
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
    SOURCES_CALL(&set->recording->sources, end_thread, set, thread, end_ns);
    put_thread(set, thread, end_ns);
    thread->tid = 0;
    vec_push(&set->ended, (uint32_t)(thread - set->threads.at));
}

struct thread *thread_set_running(const struct thread_set *set, pid_t tid)
{
    uint32_t slot = idmap_get(&set->by_tid, (uint32_t)tid);
    return slot && tid && set->threads.at[slot - 1].tid == tid ? &set->threads.at[slot - 1] : NULL;
}

struct thread *thread_set_find(struct thread_set *set, pid_t tid, int64_t time_ns)
{
    struct thread *thread = thread_set_running(set, tid);
    if (thread)
        return thread;
    size_t slot = set->ended.count ? set->ended.at[--set->ended.count] : set->threads.count;
    thread = vec_slot(&set->threads, slot);
    source_states_fini(&thread->states); // of the thread that had this slot before
    *thread = (struct thread){.id = ++set->recording->thread_count, .tid = tid, .start_ns = time_ns};
    source_states_init(&thread->states, &set->recording->sources, SCOPE_OF_THREAD);
    idmap_put(&set->by_tid, (uint32_t)tid, (uint32_t)slot + 1);
    if (set->ever_started++ == 0)
        set->first_id = thread->id;
    SOURCES_CALL(&set->recording->sources, add_thread, set, thread);
    put_thread(set, thread, STILL_RUNNING);
    return thread;
}

void thread_set_start(struct thread_set *set, const struct wire_thread *start)
{
    int64_t time_ns = recording_time(set->recording, start->time_ns);
    struct thread *thread = thread_set_running(set, start->tid);
    if (thread) // its end was lost, and the kernel has reused the tid
        end_thread(set, thread, time_ns);
    thread = thread_set_find(set, start->tid, time_ns);
    thread->creator = start->creator;
    thread->start_function = start->start_function;
    SOURCES_CALL(&set->recording->sources, start_thread, set, thread, start);
    thread->named_by_program = rename_thread(thread, start->name, sizeof start->name);
    if (thread->named_by_program)
        put_thread(set, thread, STILL_RUNNING);
    thread_set_read_kernel_name(set, thread);
}

void thread_set_end(struct thread_set *set, const struct wire_thread *end)
{
    struct thread *thread = thread_set_running(set, end->tid);
    if (!thread)
        return;
    rename_thread(thread, end->name, sizeof end->name);
    int64_t time_ns = recording_time(set->recording, end->time_ns);
    SOURCES_CALL(&set->recording->sources, update_thread, set, thread, end, time_ns);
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

void thread_set_refresh(struct thread_set *set, int proc_fd, int64_t time_ns, bool with_names)
{
    // An agent that was injected into a running process does not see every thread end.
    bool may_miss_ends = set->is_injected && !set->is_read_only && set->shares_our_pids;
    vec_each (thread, &set->threads) {
        if (!thread->tid)
            continue;
        if (with_names && may_miss_ends && !thread->gone_at_ns &&
            !*proc_read(proc_fd, "task/%d/comm", thread->tid).text)
            thread->gone_at_ns = time_ns;
        if (with_names && time_ns - thread->last_sampled_ns < SECOND && thread->last_stack)
            thread_set_read_kernel_name(set, thread);
        SOURCES_CALL(&set->recording->sources, poll_thread, set, thread, proc_fd);
    }
}

void thread_set_finish(struct thread_set *set, int64_t end_ns, int64_t cpu_ns)
{
    vec_each (thread, &set->threads)
        if (thread->tid)
            end_thread(set, thread, thread->gone_at_ns ? thread->gone_at_ns : end_ns);

    // The remaining CPU time was used by threads that the agent never saw, or by known ones after their last
    // report.
    int64_t rest_ns = recording_round(cpu_ns) - set->accounted_ns;
    thread_id charged_to = set->first_id;
    if (rest_ns > 0 && (set->ever_started != 1 || rest_ns > USUAL_EXIT_NS)) {
        struct thread others = {
            .id = ++set->recording->thread_count, .name = "[other threads]", .start_ns = set->start_ns};
        put_thread(set, &others, end_ns);
        charged_to = others.id;
    }
    SOURCES_CALL(&set->recording->sources, take_remaining_cpu, set, charged_to, end_ns, rest_ns);

    vec_each (thread, &set->threads)
        source_states_fini(&thread->states);
    vec_fini(&set->threads);
    vec_fini(&set->ended);
    idmap_fini(&set->by_tid);
}
