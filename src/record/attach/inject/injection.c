#include "record/attach/inject/injection.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/idmap.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "common/wire/inject_start.h"
#include "record/attach/helper_warnings.h"
#include "record/attach/inject/borrowed.h"
#include "record/attach/inject/safe_point.h"
#include "record/attach/permission.h"
#include "record/attach/processes.h"

#define SEARCH_NS (5 * SECOND)
#define WAKE_AFTER_NS (20 * MILLISECOND)
#define JUST_NOW_NS (5 * MILLISECOND)
#define OBJECTS_PERIOD_NS (200 * MILLISECOND)
enum { PAUSE_US = 300, LAZILY = 1, STRICT_SECCOMP = 1 };

struct target {
    pid_t pid;
    int proc_fd;
    const struct launch_setting *setting;
    const char *agent_path;
    struct remote_objects objects;
    struct safe_points points;
    struct idmap progress; // by tid: a hash of how far each thread had run at its last try
    int64_t last_pass_ns;  // when the previous pass over the threads began
    bool has_restarted_timeout;
};

static void target_fini(struct target *target)
{
    safe_points_fini(&target->points);
    remote_objects_fini(&target->objects);
    idmap_fini(&target->progress);
    drop_fd(&target->proc_fd);
}

static void read_objects(struct target *target, pid_t tid)
{
    safe_points_fini(&target->points);
    remote_objects_read(&target->objects, target->proc_fd, tid);
    target->points = (struct safe_points){
        .objects = &target->objects, .pid = target->pid, .agent_path = target->agent_path};
}

static uint64_t find_symbol(struct target *target, const char *in_object_with, const char *name)
{
    struct remote_object *object = remote_objects_with(&target->objects, in_object_with);
    return object ? remote_object_symbol(&target->objects, object, name) : 0;
}

static bool check_obstacles(struct target *target, struct error *err)
{
    SCOPED(drop_vec) buffer status = {0};
    proc_read_whole(target->proc_fd, "status", &status);
    const char *features = proc_status_field(status.at, "x86_Thread_features");
    if (*proc_status_field(status.at, "State") == 'T')
        return error_set(err, "it is stopped, until `kill -CONT %d`", target->pid);
    if (strtol(proc_status_field(status.at, "Seccomp"), NULL, 10) == STRICT_SECCOMP)
        return error_set(err, "it is in seccomp's strict mode");
    if (memmem(features, strcspn(features, "\n"), "shstk", 5))
        return error_set(err, "it has a shadow stack, which allows no call from outside");
    if (remote_objects_with(&target->objects, "__asan_init") ||
        remote_objects_with(&target->objects, "__tsan_init"))
        return error_set(err, "it is built with a sanitizer");
    return find_symbol(target, "dlvsym", "dlopen") ||
           error_set(err, "it is not dynamically linked with glibc");
}

static void fail_with_text(const struct borrowed *thread, uint64_t address, struct error *err)
{
    char text[512] = "";
    proc_read_memory(thread->halt->tid, address, text, sizeof text - 1);
    error_set(err, "%s", text);
}

// Sets `*is_loaded`, and `err` if that is false.
static bool try_to_load(struct target *target, struct borrowed *thread, const char *path, bool *is_loaded,
                        struct error *err)
{
    uint64_t handle, message;
    if (!borrowed_call(thread, find_symbol(target, "dlvsym", "dlopen"),
                       (uint64_t[6]){borrowed_put_text(thread, path), LAZILY}, &handle, err))
        return false;
    *is_loaded = handle;
    if (handle)
        return true;
    if (!borrowed_call(thread, find_symbol(target, "dlvsym", "dlerror"), (uint64_t[6]){0}, &message, err))
        return false;
    fail_with_text(thread, message, err);
    return true;
}

static bool fill_file(const struct target *target, pid_t tid, int its_fd, struct error *err)
{
    SCOPED(drop_vec) buffer agent = {0};
    SCOPED(drop_memory) char *link = alloc_printf("task/%d/fd/%d", tid, its_fd);
    SCOPED(drop_fd) int fd = openat(target->proc_fd, link, O_WRONLY | O_CLOEXEC);
    return (fd >= 0 && buffer_add_file(&agent, target->agent_path, SIZE_MAX) &&
            write(fd, agent.at, agent.count) == (ssize_t)agent.count) ||
           error_from_errno(err, "cannot give it a copy of %s", target->agent_path);
}

// For a process that cannot reach the file: in a container, or of another user.
static bool load_copy(struct target *target, struct borrowed *thread, struct error *err)
{
    uint64_t result;
    if (!borrowed_call_libc(
            thread, "syscall",
            (uint64_t[6]){SYS_memfd_create, borrowed_put_text(thread, INJECT_COPY_NAME), MFD_CLOEXEC},
            &result, err))
        return false;
    int its_fd = (int)result;
    if (its_fd < 0)
        return *err->message
                   ? false // the loader has said why, such as too many open files
                   : error_set(err, "it cannot read %s, nor make a file in memory", target->agent_path);
    // The loader remembers the name, so it must be one that the program would not use for a library of its
    // own.
    SCOPED(drop_memory) char *path = alloc_printf("/proc/self/fd/././%d", its_fd);
    bool is_loaded = false;
    if (fill_file(target, thread->halt->tid, its_fd, err) &&
        !try_to_load(target, thread, path, &is_loaded, err))
        thread->is_lost = thread->halt->stage != HALT_HELD; // the descriptor is still to be closed
    struct error unheard;
    return borrowed_call_libc(thread, "syscall", (uint64_t[6]){SYS_close, (uint64_t)its_fd}, &result,
                              &unheard) &&
           is_loaded;
}

static bool load(struct target *target, struct borrowed *thread, struct error *err)
{
    SCOPED(drop_memory) char *in_its_root = alloc_printf("root%s", target->agent_path);
    struct stat ours, theirs;
    bool is_there = stat(target->agent_path, &ours) == 0 &&
                    fstatat(target->proc_fd, in_its_root, &theirs, 0) == 0 && ours.st_dev == theirs.st_dev &&
                    ours.st_ino == theirs.st_ino,
         is_loaded = false;
    if (is_there && !try_to_load(target, thread, target->agent_path, &is_loaded, err))
        return false;
    if (!is_loaded && !load_copy(target, thread, err))
        return error_prefix(err, "it could not load the agent");
    read_objects(target, thread->halt->tid);
    return true;
}

static bool start_agent(struct target *target, struct borrowed *thread, struct error *err)
{
    if (!find_symbol(target, INJECT_START_SYMBOL, INJECT_START_SYMBOL) && !load(target, thread, err))
        return false;
    uint64_t start = find_symbol(target, INJECT_START_SYMBOL, INJECT_START_SYMBOL), refusal;
    if (!start)
        return error_set(err, "%s is not plait's agent", target->agent_path);
    if (!borrowed_call(thread, start,
                       (uint64_t[6]){borrowed_put_text(thread, target->setting->entry),
                                     borrowed_put_text(thread, PLAIT_VERSION), INJECT_BORROWED},
                       &refusal, err))
        return false;
    if (refusal)
        fail_with_text(thread, refusal, err);
    return !refusal;
}

// Waits until the thread is either stopped for us or no longer traced.
static void follow(struct halt *halt)
{
    for (int status; halt->stage != HALT_FREE && halt->stage != HALT_HELD;) {
        if (waitpid(halt->tid, &status, __WALL) == halt->tid)
            halt_notice(halt, status);
        else if (errno != EINTR)
            halt->stage = HALT_FREE;
    }
}

// Whether the thread ran a moment ago. If so, the call that it sleeps in has hardly used any of its timeout.
static bool has_just_run(struct target *target, pid_t tid)
{
    uint32_t before = idmap_get(&target->progress, (uint32_t)tid);
    uint32_t now = (uint32_t)hash_mix(task_state_progress(target->proc_fd, tid)) | 1;
    idmap_put(&target->progress, (uint32_t)tid, now);
    return before && now != before && clock_now_ns() - target->last_pass_ns < JUST_NOW_NS;
}

static bool is_on_descriptor(const struct task_call *call)
{
    struct wire_wait_slot slot;
    task_state_describe(call, &slot);
    return slot.target.object == WIRE_ON_DESCRIPTOR;
}

static enum {
    NOT_HERE,
    STARTED,
    FAILED
} try_thread(struct target *target, pid_t tid, bool may_wake, struct error *err)
{
    struct task_call call;
    bool has_just_begun = has_just_run(target, tid);
    enum task_state state = task_state_read(target->proc_fd, tid, &call);
    enum waking waking = state == TASK_RUNNING ? WAKING_RESTARTS : WAKING_HARMS;
    if (state == TASK_ASLEEP && may_wake)
        waking = safe_points_judge_waking(&target->points, &call, has_just_begun);
    struct halt halt = {.tid = tid};
    if (waking == WAKING_HARMS || !halt_ask(&halt))
        return NOT_HERE;
    follow(&halt);
    // A call on a socket fails in this way only if it has a timeout, which cannot be seen beforehand.
    target->has_restarted_timeout |= halt.stage == HALT_HELD && state == TASK_ASLEEP && !has_just_begun &&
                                     is_on_descriptor(&call) && machine_result(&halt.machine) == -EINTR;
    int outcome = NOT_HERE;
    if (halt.stage == HALT_HELD && safe_points_is_at_one(&target->points, &halt)) {
        SCOPED(drop_memory)
        struct borrowed *thread = aligned_alloc(_Alignof(struct borrowed), sizeof *thread);
        outcome = borrowed_begin(thread, &halt, &target->objects, err) && start_agent(target, thread, err)
                      ? STARTED
                      : FAILED;
        borrowed_end(thread);
    }
    if (halt.stage == HALT_HELD)
        (waking == WAKING_IS_RETRIED ? halt_release_as_is : halt_release)(&halt);
    follow(&halt);
    return outcome;
}

static bool is_called_off(int link)
{
    return poll(&(struct pollfd){link, POLLIN, 0}, 1, 0) > 0;
}

// The first thread is tried last, since signals that are meant for it would go to another meanwhile.
static bool inject(struct target *target, int link, struct error *err)
{
    int64_t start_ns = clock_now_ns(), objects_at_ns = 0;
    for (int64_t now_ns = start_ns; now_ns < start_ns + SEARCH_NS && !is_called_off(link);
         now_ns = clock_now_ns()) {
        SCOPED(drop_vec) id_vec tids = {0};
        proc_list(target->proc_fd, "task", &tids);
        if (!tids.count || proc_has_ended(target->proc_fd))
            return error_set(err, "it has ended");
        if (now_ns - objects_at_ns > OBJECTS_PERIOD_NS) {
            read_objects(target, target->pid);
            if (!target->objects.list.count)
                read_objects(target, (pid_t)tids.at[tids.count - 1]);
            objects_at_ns = now_ns;
        }
        // A process that has only just been exec'd may not have libc yet.
        if (!check_obstacles(target, err) && objects_at_ns > start_ns)
            return false;
        for (size_t i = tids.count; !*err->message && i-- > 0;) {
            int outcome = try_thread(target, (pid_t)tids.at[i], now_ns - start_ns > WAKE_AFTER_NS, err);
            if (outcome != NOT_HERE)
                return outcome == STARTED;
        }
        *err->message = '\0';
        target->last_pass_ns = now_ns;
        usleep(PAUSE_US);
    }
    return error_set(err, "for %d seconds none of its threads was where it could safely load a library",
                     (int)(SEARCH_NS / SECOND));
}

void injection_run(pid_t first, const struct launch_setting *setting, const char *agent_path, int link)
{
    SCOPED(drop_vec) id_vec pids = {0};
    vec_push(&pids, (uint32_t)first);
    for (size_t i = 0; i < pids.count && (!i || !is_called_off(link)); i++) {
        pid_t pid = (pid_t)pids.at[i];
        SCOPED(target_fini)
        struct target target = {
            .pid = pid, .proc_fd = proc_open(pid), .setting = setting, .agent_path = agent_path};
        struct error err = {0};
        if (pid == getppid())
            continue;
        bool is_permitted = permission_check(&pid, &err);
        bool is_started = is_permitted && inject(&target, link, &err);
        // A child that was forked just now has the agent from its parent.
        bool needs_no_word =
            i && (strstr(err.message, INJECT_SAME_RECORDING) || proc_has_ended(target.proc_fd));
        if (is_permitted && !is_started)
            error_prefix(&err, "cannot inject into %d", pid);
        const char *word = is_started ? "" : err.message;
        if (!i)
            send(link, word, strlen(word) + 1, MSG_NOSIGNAL);
        else if (!is_started && !needs_no_word)
            helper_warnings_send(link, "not_profiled", "A child was not profiled: %s.", err.message);
        if (target.has_restarted_timeout)
            helper_warnings_send(
                link, "timeout_restarted",
                "To load the agent, plait woke a thread of process %d from a call on a socket. The "
                "call went on, but its timeout began anew.",
                pid);
        if (setting->follow_children && (i || is_started))
            processes_list_children(pid, &pids);
    }
}

bool injection_hear(int link, int signal_fd, struct error *err)
{
    char word[sizeof err->message] = "";
    struct pollfd events[] = {{link, POLLIN, 0}, {signal_fd, POLLIN, 0}};
    if (poll(events, COUNT_OF(events), -1) > 0 && !events[0].revents)
        return error_set(err, "interrupted before the agent had started");
    if (recv(link, word, sizeof word - 1, 0) <= 0)
        return error_set(err, "the process that was loading the agent was killed");
    return !*word || error_set(err, "%s; without --inject plait only reads it", word);
}
