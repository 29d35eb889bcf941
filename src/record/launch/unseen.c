#include "record/launch/unseen.h"

#include "common/base/alloc.h"
#include "common/base/proc.h"
#include "common/base/units.h"
#include "record/cpu/cpu_source.h"
#include "record/session/process_tracker.h"

#define LOOK_PERIOD_NS (100 * MILLISECOND)
#define WORTH_NAMING_NS (10 * MILLISECOND)
// The CPU time that the kernel and libc usually spend on a process or a thread after the agent's final
// report.
#define PROCESS_EXIT_NS (3 * MILLISECOND)
#define THREAD_EXIT_NS (200 * MICROSECOND)
enum {
    MOST_NAMED = 8,
    PAUSE_PER_LOOK = 500,  // the pause after a look, as a multiple of the time that it took
    LONGEST_USUAL_GAP = 8, // between two samples, in intervals
};

static bool is_known(const struct process_tracker *tracker, pid_t pid)
{
    vec_each (process, &tracker->recording->processes)
        if ((*process)->pid == pid)
            return true;
    vec_each (child, &tracker->unseen.running)
        if (child->pid == pid)
            return true;
    return false;
}

static void find_children(struct process_tracker *tracker, struct process *process)
{
    access_visit(process);
    SCOPED(drop_vec) id_vec tids = {0};
    SCOPED(drop_vec) buffer list = {0};
    proc_list(process->proc_fd, "task", &tids);
    vec_each (tid, &tids) {
        SCOPED(drop_memory) char *file = alloc_printf("task/%u/children", *tid);
        if (!proc_read_whole(process->proc_fd, file, &list))
            continue;
        char *rest = (char *)buffer_text(&list);
        for (pid_t pid = (pid_t)strtol(rest, &rest, 10); pid > 0; pid = (pid_t)strtol(rest, &rest, 10))
            if (!is_known(tracker, pid))
                vec_push(&tracker->unseen.running, {.pid = pid});
    }
}

// Returns false if it has ended.
static bool measure(struct unseen_child *child)
{
    SCOPED(drop_fd) int proc_fd = proc_open(child->pid);
    if (proc_has_ended(proc_fd))
        return false;
    struct proc_text stat = proc_read(proc_fd, "stat"), name = proc_read(proc_fd, "comm");
    int64_t cpu_ns =
        proc_time_ns(stat.text, PROC_USER_TICKS) + proc_time_ns(stat.text, PROC_CHILDREN_USER_TICKS);
    child->cpu_ns = MAX(child->cpu_ns, cpu_ns);
    if (*name.text)
        snprintf(child->name, sizeof child->name, "%.*s", (int)strcspn(name.text, "\n"), name.text);
    return true;
}

// Children of one name are kept as one.
static void add_by_name(unseen_child_vec *children, const struct unseen_child *child)
{
    if (child->cpu_ns < WORTH_NAMING_NS)
        return;
    vec_each (namesake, children) {
        if (strcmp(namesake->name, child->name) == 0) {
            namesake->cpu_ns += child->cpu_ns;
            return;
        }
    }
    if (children->count < MOST_NAMED)
        vec_push(children, *child);
}

// The last field of loadavg is the pid that was given out last.
static uint64_t newest_pid(void)
{
    SCOPED(drop_vec) buffer line = {0};
    const char *space =
        buffer_add_file(&line, "/proc/loadavg", 256) ? strrchr(buffer_text(&line), ' ') : NULL;
    return space ? strtoull(space, NULL, 10) : 0;
}

void unseen_look(struct process_tracker *tracker, int64_t now_ns)
{
    struct unseen *unseen = &tracker->unseen;
    const struct record_options *options = tracker->recording->options;
    if (now_ns < unseen->look_at_ns || options->pid || options->no_children ||
        options->excluded_programs.count)
        return;
    int64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t newest = newest_pid();
    if (newest != unseen->newest_pid)
        vec_each (process, &tracker->recording->processes)
            find_children(tracker, *process);
    unseen->newest_pid = newest;
    for (size_t i = unseen->running.count; i-- > 0;) {
        if (!measure(&unseen->running.at[i])) {
            add_by_name(&unseen->ended, &unseen->running.at[i]);
            unseen->running.at[i] = unseen->running.at[--unseen->running.count];
        }
    }
    // With thousands of threads a look takes long, so the next comes later.
    int64_t took_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    unseen->look_at_ns = now_ns + MAX(LOOK_PERIOD_NS, PAUSE_PER_LOOK * took_ns);
}

void unseen_forget(struct unseen *unseen, pid_t pid)
{
    for (size_t i = unseen->running.count; i-- > 0;)
        if (unseen->running.at[i].pid == pid)
            unseen->running.at[i] = unseen->running.at[--unseen->running.count];
}

void unseen_warn_of_processes(const struct process_tracker *tracker, int64_t rest_ns)
{
    const struct recording *recording = tracker->recording;
    SCOPED(drop_vec) unseen_child_vec children = {0};
    vec_each (child, &tracker->unseen.ended)
        add_by_name(&children, child);
    vec_each (child, &tracker->unseen.running)
        add_by_name(&children, child);
    SCOPED(drop_vec) buffer names = {0};
    int64_t seen_ns = 0;
    vec_each (child, &children) {
        buffer_printf(&names, "%s%s", seen_ns ? ", " : ", among them ", child->name);
        seen_ns += child->cpu_ns;
    }
    // Freeing the memory of a large process takes a few hundredths of the time that filling it took.
    int64_t exits_ns =
        WORTH_NAMING_NS + recording->process_count * PROCESS_EXIT_NS + recording->accounted_ns / 20;
    if (!seen_ns && rest_ns <= exits_ns)
        return;
    bool is_counted = rest_ns >= seen_ns;
    catalog_warn(
        recording->catalog, "unseen_processes",
        "Processes that plait could not enter used %s%s of CPU time%s. %s. If no other warning says why, "
        "they were "
        "started past libc, as Go starts them, or were cut off from both plait's network and its /dev/shm.",
        is_counted ? "" : "at least ", units_format_time((double)MAX(rest_ns, seen_ns) / 1e9).text,
        buffer_text(&names),
        is_counted ? "It is [unsampled], under [other processes]"
                   : "The totals lack those that nobody had waited for");
}

void unseen_fini(struct unseen *unseen)
{
    vec_fini(&unseen->running);
    vec_fini(&unseen->ended);
}

void unseen_warn_of_threads(const struct process *process)
{
    const struct recording *recording = process->recording;
    const struct thread_set *set = &process->threads;
    if (process->hello.is_read_only || process->shared->untimed_threads || process->shared->deaf_threads)
        return; // other warnings cover threads without a timer or that block the signal
    int64_t rest_ns = process->cpu_while_alive_ns - set->accounted_ns;
    int64_t usual_ns = 2 * WORTH_NAMING_NS + (int64_t)set->ever_started * THREAD_EXIT_NS +
                       (process->cpu_while_alive_ns - process->hello.cpu_before_ns) / 100;
    vec_each (thread, &set->threads) {
        if (!thread->tid)
            continue;
        // This much of a known thread's CPU time is not in any event yet.
        rest_ns -= cpu_ledger_unpaid_ns(&cpu_of_thread(thread)->ledger);
        // Without a final report, nothing is known of a thread since its last sample.
        if (!process->has_final_report)
            usual_ns += LONGEST_USUAL_GAP * MAX(recording->interval_ns, recording->tick_ns);
    }
    if (rest_ns > usual_ns)
        catalog_warn(
            recording->catalog, "unseen_threads",
            "%s (pid %d) used %s of CPU time in threads that plait could not follow, such as those of a raw "
            "clone or glibc's own helpers. It is [unsampled], under [other threads].",
            process->name ? process->name : "A process", process->pid,
            units_format_time((double)rest_ns / 1e9).text);
}
