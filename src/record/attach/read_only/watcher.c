#include "record/attach/read_only/watcher.h"

#include <errno.h>
#include <poll.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "record/attach/helper_warnings.h"
#include "record/attach/processes.h"
#include "record/attach/read_only/capture.h"
#include "record/attach/read_only/cpu_samples.h"
#include "record/attach/read_only/detached.h"
#include "record/attach/read_only/orphans.h"
#include "record/attach/read_only/running_stacks.h"

#define DUMP_PATIENCE_NS SECOND
#define DUMP_PAUSE_NS (500 * MICROSECOND)
// A *look* checks which threads are on a CPU. More looks in a sampling interval make the gaps between samples
// more even, but each look costs a little.
#define SHORTEST_GAP_NS MILLISECOND
// After it lists children, the watcher lets REST_AFTER_LISTING times the CPU time of that listing pass.
enum { MOST_LOOKS_IN_AN_INTERVAL = 3, REST_AFTER_LISTING = 20 };

struct watcher {
    struct watch watch;
    struct look_clock clock;
    VEC(struct watched *) processes;
    struct idmap met; // pids that were tried
    int link;
    VEC(struct pollfd) awaited;
    int looks_in_an_interval;
    int64_t children_due_ns;
    int64_t refreshed_at_unix_ns; // when the watcher last began to check which processes have run
    id_vec left_behind;           // the children of processes that were found in the middle of their exit
    struct orphans orphans;
    struct detached detached;
};

// Collects the native stacks that have come from probes (one-shot perf events). Puts the link and the probes
// that have not fired into `awaited`, and returns when the first of those probes is to be checked.
static int64_t collect_probes(struct watcher *watcher)
{
    int64_t due_ns = INT64_MAX;
    watcher->awaited.count = 0;
    vec_push(&watcher->awaited, {watcher->link, POLLIN, 0});
    vec_each (process, &watcher->processes) {
        vec_each (place, &(*process)->threads) {
            struct watched_thread *thread = *place;
            (watcher->watch.is_dump ? running_stacks_collect : cpu_samples_collect)(*process, thread);
            if (thread->awaits_native) {
                vec_push(&watcher->awaited, {thread->probe.fd, POLLIN, 0});
                due_ns = MIN(due_ns, thread->collect_at_ns);
            }
        }
    }
    return due_ns;
}

// Fails if it is time to end.
static bool wait_until(struct watcher *watcher, int64_t time_ns)
{
    do {
        int64_t due_ns = collect_probes(watcher);
        look_clock_note_sleep(&watcher->clock);
        struct timespec timeout = clock_timespec(MAX(MIN(due_ns, time_ns) - clock_now_ns(), 0));
        ppoll(watcher->awaited.at, watcher->awaited.count, &timeout, NULL);
        if (watcher->awaited.at[0].revents)
            return false;
    } while (clock_now_ns() < time_ns);
    return true;
}

static void add_process(struct watcher *watcher, pid_t pid, bool was_running, struct watched *parent)
{
    idmap_put(&watcher->met, (uint32_t)pid, 1);
    struct watched *process = watched_new(&watcher->watch, pid, was_running);
    if (process) {
        vec_push(&watcher->processes, process);
        return;
    }
    SCOPED(drop_fd) int proc_fd = proc_open(pid);
    struct proc_text stat = proc_read(proc_fd, "stat");
    if (!proc_number(stat.text, PROC_RESIDENT_PAGES)) { // it has ended
        idmap_remove(&watcher->met, (uint32_t)pid);
        detached_note_zombie(&watcher->detached, stat.text);
        if (*stat.text && proc_state(stat.text) != 'Z')
            processes_list_children(pid, &watcher->left_behind);
    } else if (parent) {
        parent->feed.shared->unreadable_children++;
    }
}

static void add_parentless(struct watcher *watcher, bool were_running)
{
    SCOPED(drop_vec) id_vec pids = watcher->left_behind;
    watcher->left_behind = (id_vec){0};
    detached_list(&watcher->detached, &watcher->met, &pids);
    // Any watched process serves to report one that may not be read.
    struct watched *reporter = watcher->processes.count ? watcher->processes.at[0] : NULL;
    vec_each (pid, &pids)
        if (!idmap_get(&watcher->met, *pid) && (pid_t)*pid != getppid())
            add_process(watcher, (pid_t)*pid, were_running, reporter);
}

static void add_children(struct watcher *watcher, bool were_running)
{
    int64_t now_ns = clock_now_ns();
    if (!watcher->watch.setting->follow_children || now_ns < watcher->children_due_ns)
        return;
    int64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    detached_begin_listing(&watcher->detached, watcher->refreshed_at_unix_ns);
    for (size_t i = 0; i < watcher->processes.count; i++) {
        struct watched *parent = watcher->processes.at[i];
        SCOPED(drop_vec) id_vec children = {0};
        if (!parent->has_run)
            continue;
        parent->has_run = false;
        // In this order, a child that is reaped meanwhile is noticed in one way or the other.
        processes_list_children(parent->pid, &children);
        if (watched_count_reaped(parent)) {
            orphans_list(&watcher->orphans, parent->group, parent->stack_start, &children);
            detached_note_end(&watcher->detached);
        }
        vec_each (pid, &children)
            if (!idmap_get(&watcher->met, *pid) && (pid_t)*pid != getppid())
                add_process(watcher, (pid_t)*pid, were_running, parent);
    }
    orphans_end_round(&watcher->orphans);
    add_parentless(watcher, were_running);
    int64_t used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    watcher->children_due_ns = now_ns + (were_running ? 0 : REST_AFTER_LISTING * used_ns);
}

static void retire(struct watcher *watcher, size_t index, bool lives_on)
{
    struct watched *process = watcher->processes.at[index];
    watcher->processes.at[index] = watcher->processes.at[--watcher->processes.count];
    watched_finish(process, lives_on);
    pid_t pid = process->pid;
    idmap_remove(&watcher->met, (uint32_t)pid);
    detached_note_end(&watcher->detached);
    struct watched *parent = NULL;
    vec_each (other, &watcher->processes)
        parent = (*other)->pid == process->parent ? *other : parent;
    if (!lives_on && *proc_read(process->proc_fd, "stat").text) // it may have exec'd
        add_process(watcher, pid, true, parent);
    if (parent && !lives_on && !idmap_get(&watcher->met, (uint32_t)pid))
        parent->explained_ns += process->cpu_ns + process->reaped_ns;
    watched_free(process);
}

static void refresh_all(struct watcher *watcher)
{
    watcher->refreshed_at_unix_ns = clock_read_ns(CLOCK_REALTIME);
    for (size_t i = watcher->processes.count; i-- > 0;)
        if (!watched_refresh(watcher->processes.at[i]))
            retire(watcher, i, false);
}

static void look_at_waits(struct watcher *watcher)
{
    vec_each (process, &watcher->processes)
        watched_look_at_waits(*process);
}

// The CPUs come first, since the time that the rest takes depends on what the threads are doing.
static void look(struct watcher *watcher)
{
    struct watch *watch = &watcher->watch;
    vec_each (process, &watcher->processes)
        watched_glance_at_cpus(*process);
    watch->arrival = look_clock_arrive(&watcher->clock);
    watch->look_spacing_ns = watcher->clock.spacing_ns;
    vec_each (process, &watcher->processes)
        watched_look_at_cpus(*process);
    refresh_all(watcher);

    shortfalls_count_look(&watch->shortfalls, watch->arrival.is_late);
    if (shortfalls_are_some_looks_late(&watch->shortfalls) && look_clock_hurry(&watcher->clock))
        watch->shortfalls.late_looks = 0;
}

static void sample(struct watcher *watcher)
{
    int64_t round_at_ns = clock_now_ns() - (int64_t)watcher->watch.setting->interval_ns;
    for (;;) {
        int64_t now_ns = clock_now_ns();
        watcher->watch.round_ns = now_ns - round_at_ns;
        round_at_ns = now_ns;
        look_at_waits(watcher);
        shortfalls_warn(&watcher->watch.shortfalls, watcher->link);
        for (int looks = 0; looks < watcher->looks_in_an_interval; looks++) {
            if (!wait_until(watcher, look_clock_draw_next(&watcher->clock)))
                return;
            look(watcher);
            add_children(watcher, false);
        }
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

static void dump_threads(struct watcher *watcher)
{
    int64_t deadline_ns = clock_now_ns() + DUMP_PATIENCE_NS;
    do {
        refresh_all(watcher);
        look_at_waits(watcher);
    } while (count_unseen(watcher) && clock_now_ns() < deadline_ns &&
             wait_until(watcher, clock_now_ns() + DUMP_PAUSE_NS));
    vec_each (process, &watcher->processes) {
        capture_send_tasks(*process);
        if (!capture_send_greenlets(*process))
            helper_warnings_send(watcher->link, "greenlets_missing",
                                 "Some greenlets may be missing. plait finds them through the garbage "
                                 "collector's lists, and could not read all of those.");
        vec_each (place, &(*process)->threads) {
            struct watched_thread *thread = *place;
            if (thread->is_asleep || thread->is_gone)
                continue;
            capture_python(*process, thread, &thread->held); // it has had no CPU all this time
            capture_send(
                *process, WIRE_DUMP_ENTRY,
                &(struct wire_dump_entry){.activity = WIRE_RUNNING, .holds_gil = thread->held.holds_gil},
                &thread->held);
        }
    }
}

void watcher_run(pid_t target, const struct launch_setting *setting, bool is_dump, int link)
{
    SCOPED(drop_memory) struct watcher *watcher = NEW(struct watcher);
    struct watch *watch = &watcher->watch;
    int64_t interval_ns = (int64_t)setting->interval_ns;
    watch->setting = setting;
    watch->is_dump = is_dump;
    watch->reach = probe_find_reach();
    watch->reach_failure = errno;
    watcher->looks_in_an_interval =
        (int)MAX(MIN(interval_ns / SHORTEST_GAP_NS, MOST_LOOKS_IN_AN_INTERVAL), 1);
    watch->look_spacing_ns = interval_ns / watcher->looks_in_an_interval;
    watcher->link = link;
    look_clock_init(&watcher->clock, watch->look_spacing_ns);
    orphans_init(&watcher->orphans);
    watcher->refreshed_at_unix_ns = clock_read_ns(CLOCK_REALTIME);
    detached_init(&watcher->detached, target);
    remote_memory_init(&watch->remote);
    add_process(watcher, target, true, NULL);
    add_children(watcher, true);
    (is_dump ? dump_threads : sample)(watcher);

    refresh_all(watcher); // a child that has just been reaped would count once more in its parent's sum
    while (watcher->processes.count)
        retire(watcher, 0, true);
    shortfalls_warn(&watch->shortfalls, watcher->link);
    detached_warn(&watcher->detached, watcher->link);
    close(watcher->link);
    look_clock_fini(&watcher->clock);
    remote_memory_fini(&watch->remote);
    vec_fini(&watch->capture.stacks);
    vec_fini(&watcher->processes);
    vec_fini(&watcher->awaited);
    vec_fini(&watcher->left_behind);
    idmap_fini(&watcher->met);
    orphans_fini(&watcher->orphans);
    detached_fini(&watcher->detached);
}
