#include "record/core/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "common/base/alloc.h"
#include "common/base/proc.h"
#include "common/base/text.h"
#include "common/preload/rank.h"
#include "record/launch/unseen.h"

static void put_row(const struct process *process, bool finished)
{
    struct recording *recording = process->recording;
    store_put(recording->writer, STORE_PROCESSES, STORE_INTEGER(process->id), STORE_INTEGER(process->pid),
              STORE_INTEGER(process->hello.parent_pid), STORE_INTEGER(process->replaces),
              STORE_TEXT(process->name), STORE_TEXT(process->command), STORE_TEXT(recording->host),
              STORE_INTEGER_IF(process->hello.rank != WIRE_NO_RANK, process->hello.rank),
              STORE_TEXT(process->python), STORE_INTEGER(process->threads.start_ns),
              STORE_INTEGER_IF(finished, recording_time(recording, process->last_seen_ns)),
              STORE_INTEGER(process->hello.rank_source), STORE_INTEGER(recording->pid_space));
}

void process_put(const struct process *process)
{
    put_row(process, false);
}

struct process *process_new(struct recording *recording, pid_t pid, const struct wire_hello *hello,
                            int memory_fd, const struct process *predecessor)
{
    struct process *process = NEW(struct process);
    *process = (struct process){
        .recording = recording,
        .replaces = predecessor ? predecessor->id : 0,
        .pid = pid,
        .hello = *hello,
        .codes = {.pid = pid},
        .last_seen_ns = hello->time_ns,
    };
    if (!access_open(process, memory_fd)) {
        free(process);
        return NULL;
    }
    process->id = ++recording->process_count;
    process->threads = (struct thread_set){
        .recording = recording,
        .process = process->id,
        .pid = pid,
        .shares_our_pids = pid == hello->pid,
        .start_ns = recording_time(recording, hello->time_ns),
        // CPU time from before now is not ours to account for, except across an exec. `is_injected` means
        // that plait attached to the process while it ran, and `is_read_only` that a watcher reads it from
        // outside.
        .accounted_ns = predecessor && !hello->is_injected ? predecessor->threads.accounted_ns
                                                           : recording_round(hello->cpu_before_ns),
        .is_read_only = hello->is_read_only,
        .is_injected = hello->is_injected,
    };

    address_space_init(&process->space, recording, pid, &process->ring, process->shared);
    source_states_init(&process->states, &recording->sources, SCOPE_OF_PROCESS);
    SOURCES_CALL(&recording->sources, add_process, process);
    process_put(process);
    return process;
}

static bool is_gone(const struct process *process)
{
    if (process->proc_fd < 0)
        return kill(process->pid, 0) != 0 && errno == ESRCH;
    return faccessat(process->proc_fd, "stat", F_OK, 0) != 0 && (errno == ESRCH || errno == ENOENT);
}

void process_poll(struct process *process, int64_t now_ns)
{
    enum { RESIDENT = 1 };
    access_visit(process);
    // The CPU clock is found by pid, and pids are reused, so its value counts only if the process still
    // exists afterwards.
    int64_t cpu_ns = clock_read_ns(clock_of_process(process->pid));
    struct proc_text statm = proc_read(process->proc_fd, "statm");
    int64_t pages = (int64_t)proc_number(statm.text, RESIDENT);
    // If the process is watched from outside, only the watcher's report marks it as ended.
    bool has_gone = process->ended || (!pages && is_gone(process));
    if (!has_gone)
        process->cpu_ns = MAX(process->cpu_ns, cpu_ns);
    has_gone |= !pages && proc_is_zombie(process->proc_fd);
    process->ended |= has_gone && !process->hello.is_read_only;
    if (has_gone)
        return;
    process->last_seen_ns = MAX(process->last_seen_ns, now_ns);
    if (pages > 0 && !process->has_final_report)
        process->cpu_while_alive_ns = cpu_ns;
    if (pages > 0)
        SOURCES_CALL(&process->recording->sources, poll_before_drain, process, statm.text);
    if (now_ns - process->refreshed_at_ns > SECOND / 8) {
        process->refreshed_at_ns = now_ns;
        process_name_poll(process);
        thread_set_refresh(&process->threads, process->proc_fd, recording_time(process->recording, now_ns),
                           ++process->refreshes % 4 == 1);
    }
}

static void warn_of_missing_samples(const struct process *process)
{
    struct catalog *catalog = process->recording->catalog;
    const struct wire_shared *shared = process->shared;
    if (shared->untimed_threads)
        catalog_warn(
            catalog, "no_timer",
            "Some threads could not get a timer, so their CPU time is [unsampled]. Raise `ulimit -i`.");
    int64_t unaccounted_ns = process->cpu_ns - process->threads.accounted_ns;
    int64_t one_percent_ns = process->cpu_ns / 100 - process->hello.cpu_before_ns / 100;
    // Deaf threads are those that block the sampling signal.
    if (shared->deaf_threads && unaccounted_ns > one_percent_ns)
        catalog_warn(
            catalog, "signal_blocked",
            "Some threads had blocked SIGURG before the agent came, so their CPU time is [unsampled]. "
            "Attaching without --inject samples them.");
    if (shared->unreadable_children)
        catalog_warn(catalog, "not_profiled",
                     "Some children were not profiled, because plait may not read them. Run it with sudo.");
}

static void warn_of_side_effects(const struct process *process)
{
    struct catalog *catalog = process->recording->catalog;
    const struct wire_shared *shared = process->shared;
    if (shared->has_shared_signal)
        catalog_warn(catalog, "shared_signal",
                     "The program handles SIGURG, which plait samples with. One that is sent to a "
                     "thread just as a sample is due can merge with that, and be missed.");
    if (shared->has_interrupted_call)
        catalog_warn(catalog, "call_interrupted",
                     "A SIGURG ended a system call with EINTR, which Python retries. Without "
                     "plait the call would probably have gone on waiting.");
    if (shared->has_locked_memory)
        catalog_warn(catalog, "memory_locked",
                     "The program called mlockall, which makes plait's own memory in it "
                     "resident: up to 100 MiB, and over 1 MiB for each thread.");
}

// Frees the pages of the ring buffer, which a process that outlives the recording keeps mapped.
static void give_back_pages(const struct process *process)
{
    size_t size = (size_t)((unsigned char *)wire_slot_at(&process->ring, 0) - process->ring.data);
    size_t whole_pages_size = size & -(size_t)getpagesize();
    madvise(process->ring.data, whole_pages_size, MADV_REMOVE);
}

void process_finish(struct process *process, bool lives_on)
{
    access_visit(process);
    process->shared->off = true;
    process->ended |= !lives_on;
    struct recording *recording = process->recording;
    SOURCES_CALL(&recording->sources, stop_process, process);
    int64_t end_ns = recording_time(recording, process->last_seen_ns);
    if (lives_on) {
        process_name_poll(process);
        thread_set_refresh(&process->threads, process->proc_fd, end_ns, true);
    }
    SOURCES_CALL(&recording->sources, end_process, process, end_ns, lives_on);
    warn_of_missing_samples(process);
    warn_of_side_effects(process);
    unseen_warn_of_threads(process);
    thread_set_finish(&process->threads, end_ns, process->cpu_ns);
    put_row(process, true);
}

void process_free(struct process *process)
{
    access_visit(process);
    address_space_fini(&process->space);
    python_codes_fini(&process->codes);
    SOURCES_CALL(&process->recording->sources, fini_process, process);
    source_states_fini(&process->states);
    vec_fini(&process->work.native.frames);
    vec_fini(&process->work.python);
    vec_fini(&process->work.locations);
    if (process->hello.is_injected && !process->hello.is_read_only)
        give_back_pages(process);
    access_close(process);
    free(process->name);
    free(process->command);
    free(process->first_folder);
    free(process);
}

void process_put_others(struct recording *recording, int64_t end_ns, int64_t cpu_ns)
{
    struct process others = {
        .recording = recording,
        .id = ++recording->process_count,
        .name = "[other processes]",
        .hello = {.rank = launch_rank(environ), .rank_source = launch_rank_source(environ)},
        .last_seen_ns = end_ns};
    others.threads = (struct thread_set){.recording = recording, .process = others.id};
    put_row(&others, true);
    thread_set_finish(&others.threads, recording_time(recording, end_ns), cpu_ns);
}
