#include "attach/watcher.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "attach/capture.h"
#include "attach/looks.h"
#include "attach/permission.h"
#include "attach/processes.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "base/proc.h"

#define USUAL_STOP_NS (500 * MICROSECOND)
#define CHILDREN_PERIOD_NS (30 * MILLISECOND)
#define GLIMPSE_PATIENCE_NS SECOND

struct watcher {
    struct watch watch;
    VEC(struct watched *) processes;
    struct idmap met;        // pids that were tried
    VEC(struct halt) strays; // of threads whose process is no longer watched
    int link, stops_fd;
    int64_t children_due_ns;
};

static void notice(struct watcher *watcher, pid_t tid, int status)
{
    vec_each (process, &watcher->processes) {
        struct watched_thread *thread = watched_find_thread(*process, tid);
        if (thread && thread->halt.stage != HALT_FREE) {
            if (halt_notice(&thread->halt, status))
                looks_at_held_thread(*process, thread);
            return;
        }
    }
    vec_each (halt, &watcher->strays) {
        if (halt->tid != tid)
            continue;
        if (halt_notice(halt, status))
            halt_release(halt);
        if (halt->stage == HALT_FREE)
            *halt = watcher->strays.at[--watcher->strays.count];
        return;
    }
    if (WIFSTOPPED(status)) // an exec has given it the first thread's id
        ptrace(PTRACE_DETACH, tid, NULL, (long)halt_signal_of(status));
}

// Fails once no thread is traced.
static bool take_stops(struct watcher *watcher)
{
    int status;
    pid_t tid;
    while ((tid = waitpid(-1, &status, __WALL | WNOHANG)) > 0)
        notice(watcher, tid, status);
    return tid == 0;
}

// Until then, or until a thread stops. Fails if it is time to end.
static bool wait_until(struct watcher *watcher, int64_t time_ns)
{
    struct pollfd events[] = {{watcher->stops_fd, POLLIN, 0}, {watcher->link, POLLIN, 0}};
    struct timespec timeout = clock_timespec(MAX(time_ns - clock_now_ns(), 0));
    if (ppoll(events, COUNT_OF(events), &timeout, NULL) > 0 && events[0].revents) {
        take_stops(watcher);
        struct signalfd_siginfo signal;
        if (read(watcher->stops_fd, &signal, sizeof signal) > 0)
            take_stops(watcher);
    }
    return !events[1].revents;
}

// One thread at a time, so that none stands while another is read. One that is slow to stop is seen to later.
static void wait_for_stop(void *context, struct watched_thread *thread)
{
    struct watcher *watcher = context;
    int64_t deadline_ns = clock_now_ns() + USUAL_STOP_NS;
    take_stops(watcher);
    while (thread->halt.stage == HALT_ASKED && clock_now_ns() < deadline_ns &&
           wait_until(watcher, deadline_ns)) {
    }
}

static void add_process(struct watcher *watcher, pid_t pid, bool is_late, struct watched *parent)
{
    idmap_put(&watcher->met, (uint32_t)pid, 1);
    struct watched *process = watched_new(&watcher->watch, pid, is_late);
    if (process) {
        vec_push(&watcher->processes, process);
        return;
    }
    SCOPED(drop_fd) int proc_fd = proc_open(pid);
    struct proc_text stat = proc_read(proc_fd, "stat");
    if (!proc_number(stat.text, PROC_RESIDENT_PAGES)) // it has ended
        idmap_remove(&watcher->met, (uint32_t)pid);
    else if (parent)
        parent->feed.shared->unreadable_children++;
}

static void add_children(struct watcher *watcher, bool are_late)
{
    int64_t now_ns = clock_now_ns();
    if (!watcher->watch.setting->follow_children || now_ns < watcher->children_due_ns)
        return;
    for (size_t i = 0; i < watcher->processes.count; i++) {
        struct watched *parent = watcher->processes.at[i];
        SCOPED(drop_vec) id_vec children = {0};
        if (!parent->has_run)
            continue;
        parent->has_run = false;
        watched_count_reaped(parent);
        processes_list_children(parent->pid, &children);
        vec_each (pid, &children)
            if (!idmap_get(&watcher->met, *pid) && (pid_t)*pid != getppid())
                add_process(watcher, (pid_t)*pid, are_late, parent);
    }
    watcher->children_due_ns =
        now_ns + MAX(CHILDREN_PERIOD_NS, are_late ? 0 : 20 * (clock_now_ns() - now_ns));
}

static void retire(struct watcher *watcher, size_t index, bool lives_on)
{
    struct watched *process = watcher->processes.at[index];
    watcher->processes.at[index] = watcher->processes.at[--watcher->processes.count];
    watched_finish(process, lives_on);
    vec_each (thread, &process->threads)
        if ((*thread)->halt.stage != HALT_FREE)
            vec_push(&watcher->strays, (*thread)->halt);
    pid_t pid = process->pid;
    idmap_remove(&watcher->met, (uint32_t)pid);
    struct watched *parent = NULL;
    vec_each (other, &watcher->processes)
        parent = (*other)->pid == process->parent ? *other : parent;
    if (!lives_on && *proc_read(process->proc_fd, "stat").text) // it may have exec'd
        add_process(watcher, pid, true, parent);
    if (parent && !lives_on && !idmap_get(&watcher->met, (uint32_t)pid))
        parent->explained_ns += process->cpu_ns + process->reaped_ns;
    watched_free(process);
}

static void look_at_all(struct watcher *watcher)
{
    for (size_t i = watcher->processes.count; i-- > 0;)
        if (!watched_look(watcher->processes.at[i], wait_for_stop, watcher))
            retire(watcher, i, false);
}

// Each round comes at a random moment of its interval, so that it cannot fall in step with the program.
static void sample(struct watcher *watcher)
{
    int64_t interval_ns = (int64_t)watcher->watch.setting->interval_ns, start_ns = clock_now_ns();
    watcher->watch.round_ns = interval_ns;
    for (int64_t round = 0;;) {
        look_at_all(watcher);
        add_children(watcher, false);
        int64_t next = MAX(round + 1, (clock_now_ns() - start_ns) / interval_ns);
        int64_t due_ns = start_ns + next * interval_ns +
                         (int64_t)(hash_word((uint64_t)start_ns, (uint64_t)next) % (uint64_t)interval_ns);
        watcher->watch.round_ns = (next - round) * interval_ns;
        round = next;
        do {
            if (!wait_until(watcher, due_ns))
                return;
        } while (clock_now_ns() < due_ns);
    }
}

static size_t count_unseen(const struct watcher *watcher)
{
    size_t count = 0;
    vec_each (process, &watcher->processes)
        vec_each (thread, &(*process)->threads)
            count += !(*thread)->is_asleep && !(*thread)->is_gone;
    return count;
}

static void glimpse(struct watcher *watcher)
{
    int64_t deadline_ns = clock_now_ns() + GLIMPSE_PATIENCE_NS;
    do
        look_at_all(watcher);
    while (count_unseen(watcher) && clock_now_ns() < deadline_ns &&
           wait_until(watcher, clock_now_ns() + USUAL_STOP_NS));
    vec_each (process, &watcher->processes) {
        capture_send_tasks(*process);
        vec_each (thread, &(*process)->threads) {
            struct capture none = {.sample = {.time_ns = clock_now_ns(), .tid = (*thread)->halt.tid}};
            if (!(*thread)->is_asleep && !(*thread)->is_gone) // it stays in the kernel
                capture_send(*process, WIRE_GLIMPSE, &(struct wire_glimpse){.activity = WIRE_RUNNING}, &none);
        }
    }
}

void watcher_run(pid_t target, const struct launch_setting *setting, bool is_glimpse, int link)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGCHLD);
    prctl(PR_SET_TIMERSLACK, 1);
    SCOPED(drop_memory) struct watcher *watcher = NEW(struct watcher);
    watcher->watch.setting = setting;
    watcher->watch.is_glimpse = is_glimpse;
    watcher->watch.is_privileged = permission_is_wide();
    watcher->link = link;
    watcher->stops_fd = signalfd(-1, &stops, SFD_CLOEXEC | SFD_NONBLOCK);
    remote_memory_init(&watcher->watch.remote);
    add_process(watcher, target, true, NULL);
    add_children(watcher, true);
    (is_glimpse ? glimpse : sample)(watcher);

    while (watcher->processes.count)
        retire(watcher, 0, true);
    close(watcher->link);
    watcher->link = -1;
    while (take_stops(watcher) && watcher->strays.count)
        wait_until(watcher, clock_now_ns() + SECOND);
    remote_memory_fini(&watcher->watch.remote);
    vec_fini(&watcher->watch.capture.stacks);
    vec_fini(&watcher->processes);
    vec_fini(&watcher->strays);
    idmap_fini(&watcher->met);
    drop_fd(&watcher->stops_fd);
}
