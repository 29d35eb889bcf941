#include "record/core/threads.h"

#include <fcntl.h>

#include "common/base/alloc.h"
#include "common/base/cut_text.h"
#include "common/base/hash.h"
#include "common/base/proc.h"
#include "common/base/text.h"
#include "record/core/process_name.h"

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

// Python numbers the threads that the program has not named.
static bool is_made_up(const char *pythons_name)
{
    return text_starts_with(pythons_name, "Thread-") || text_starts_with(pythons_name, "Dummy-");
}

// From 3.14 Python gives the kernel a thread's name as that starts, and whenever it renames itself.
static bool repeats_pythons_name(const struct thread *thread, const char *kernel_name)
{
    return text_starts_with(thread->name, kernel_name) || is_made_up(kernel_name) ||
           text_starts_with(thread->first_pythons_name, kernel_name);
}

// For a Python thread whose start plait has not seen. A thread starts with its creator's kernel name, which
// is nearly always the main thread's.
static bool has_chosen_kernel_name(const struct thread_set *set, const struct thread *thread,
                                   const char *pythons_name)
{
    const char *name = thread->kernel_name;
    if (!is_made_up(pythons_name) || !*name || is_made_up(name) || text_starts_with(name, "python"))
        return false;
    struct proc_text of_main = proc_read(AT_FDCWD, "/proc/%d/comm", set->pid);
    return *of_main.text && !text_starts_with(of_main.text, name);
}

// Returns whether the thread's name has changed. The main thread's kernel name is its process's, so Python's
// name stays.
static bool take_kernel_name(const struct thread_set *set, struct thread *thread, const char *text,
                             size_t length)
{
    char name[WIRE_KERNEL_NAME_ROOM] = "";
    memcpy(name, text, MIN(length, sizeof name - 1));
    if (!*name || thread->named_by_annotation)
        return false;
    bool was_known = *thread->kernel_name, is_new = strcmp(name, thread->kernel_name) != 0;
    memcpy(thread->kernel_name, name, sizeof name);
    bool has_pythons_name = thread->named_by_program;
    if (has_pythons_name) {
        if (!is_new || thread->id == set->main_id || repeats_pythons_name(thread, name))
            return false;
        if (!was_known && !has_chosen_kernel_name(set, thread, thread->name))
            return false;
    }
    kernel_name_drop_cut_url(name);
    thread->named_by_program = false;
    bool has_changed = rename_thread(thread, name, sizeof name);
    thread->named_by_program = has_pythons_name;
    return has_changed;
}

void thread_set_read_kernel_name(const struct thread_set *set, struct thread *thread)
{
    if (thread->named_by_annotation || thread->id == set->main_id || !set->shares_our_pids)
        return;
    struct proc_text name = proc_read(AT_FDCWD, "/proc/%d/task/%d/comm", set->pid, thread->tid);
    if (take_kernel_name(set, thread, name.text, strcspn(name.text, "\n")))
        put_thread(set, thread, STILL_RUNNING);
}

// Returns whether it differs from the last one. A watcher reports the same name again and again.
static bool note_pythons_name(struct thread *thread, const char *name)
{
    uint64_t hash = hash_bytes(0, name, strlen(name));
    bool is_new = hash != thread->hash_of_pythons_name;
    thread->hash_of_pythons_name = hash;
    if (!*thread->first_pythons_name)
        memcpy(thread->first_pythons_name, name, strnlen(name, sizeof thread->first_pythons_name - 1));
    return is_new;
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
    memcpy(thread->kernel_name, start->kernel_name, sizeof start->kernel_name - 1);
    if (thread->named_by_program) {
        note_pythons_name(thread, thread->name);
        put_thread(set, thread, STILL_RUNNING);
    } else {
        thread_set_read_kernel_name(set, thread);
    }
}

void thread_set_end(struct thread_set *set, const struct wire_thread *end)
{
    struct thread *thread = thread_set_running(set, end->tid);
    if (!thread)
        return;
    take_kernel_name(set, thread, end->name, sizeof end->name);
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
    SCOPED(drop_memory) char *name = alloc_copy(named->name, strnlen(named->name, sizeof named->name));
    if (!note_pythons_name(thread, name))
        return;
    bool had_pythons_name = thread->named_by_program;
    bool keeps_kernel_name = !had_pythons_name && has_chosen_kernel_name(set, thread, name);
    thread->named_by_program = false;
    bool has_changed = !keeps_kernel_name && rename_thread(thread, name, strlen(name));
    thread->named_by_program = true;
    if (has_changed)
        put_thread(set, thread, STILL_RUNNING);
    if (had_pythons_name && strcmp(name, "MainThread") != 0 && ++thread->renamings == 2)
        catalog_warn(set->recording->catalog, "thread_renamed",
                     "A thread changed its name more than once. All its time is under the last name that "
                     "plait saw; ranges can tell its jobs apart.");
}

void thread_set_name_main(struct thread_set *set, pid_t tid)
{
    struct thread *thread = thread_set_running(set, tid);
    if (thread)
        set->main_id = thread->id;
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
        bool has_run_lately = time_ns - thread->last_sampled_ns < SECOND && thread->last_stack;
        if (with_names && (has_run_lately || !thread->has_been_polled)) {
            thread->has_been_polled = true;
            thread_set_read_kernel_name(set, thread);
        }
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
