#include "record/attach/attachment.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "common/base/alloc.h"
#include "common/base/limits.h"
#include "common/base/proc.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "record/attach/helper_warnings.h"
#include "record/attach/inject/injection.h"
#include "record/attach/processes.h"
#include "record/attach/read_only/watcher.h"
#include "record/cpu/cpu_source.h"
#include "record/ranges/range_source.h"
#include "record/session/agent_file.h"
#include "record/session/cgroup.h"
#include "record/session/descriptors.h"
#include "record/session/session.h"

#define LEAST_UNSEEN_NS (50 * MILLISECOND) // the kernel counts children's time in hundredths of a second
enum { HELPER_END_TIMEOUT_MS = 5000 };

struct older_child {
    pid_t pid;
    int64_t cpu_ns;
};

struct attachment {
    struct session session;
    struct listed_process target;
    int proc_fd, signal_fd;
    pid_t helper; // the watcher, or the process that injects; or 0
    int link;     // the socket to the helper
    bool has_ended;
    VEC(struct older_child) older_children; // ATTACH_FROM_INSIDE does not profile these
};

static void attachment_fini(struct attachment *attachment)
{
    drop_fd(&attachment->link);
    if (attachment->helper)
        waitpid(attachment->helper, NULL, WNOHANG);
    session_fini(&attachment->session);
    listed_process_fini(&attachment->target);
    drop_fd(&attachment->proc_fd);
    drop_fd(&attachment->signal_fd);
    vec_fini(&attachment->older_children);
}

static bool take_over_signals(struct attachment *attachment, struct error *err)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t blocked, heard;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS); // native/symbols/image.c handles it
    sigdelset(&blocked, SIGTSTP);
    sigemptyset(&heard);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction inherited;
        if (endings[i] != SIGHUP || sigaction(SIGHUP, NULL, &inherited) != 0 ||
            inherited.sa_handler != SIG_IGN)
            sigaddset(&heard, endings[i]);
    }
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGCHLD, SIG_DFL);
    attachment->signal_fd = signalfd(-1, &heard, SFD_CLOEXEC | SFD_NONBLOCK);
    return attachment->signal_fd >= 0 || error_from_errno(err, "cannot watch for signals");
}

static bool is_interrupted(void *context, bool *may_print)
{
    const struct attachment *attachment = context;
    struct signalfd_siginfo info;
    *may_print = true;
    return read(attachment->signal_fd, &info, sizeof info) == sizeof info;
}

// The helper leaves the terminal's session and changes its name, so that neither Ctrl-Z, a signal to plait's
// group nor `pkill -9 plait` can hit it while it has one of the target's threads stopped.
static bool start_helper(struct attachment *attachment, const char *agent_path, struct error *err)
{
    const struct record_options *options = attachment->session.recording.options;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno(err, "cannot make a socket");
    pid_t pid = fork();
    if (pid == 0) {
        setsid();
        prctl(PR_SET_NAME, options->way == ATTACH_INJECT ? "Plait-tracer" : "Plait-watcher");
        descriptors_close_all_but(ends[1]);
        descriptors_reserve_standard();
        descriptors_close_inherited();
        limits_raise();
        if (options->way == ATTACH_INJECT)
            injection_run(options->pid, &attachment->session.setting, agent_path, ends[1]);
        else
            watcher_run(options->pid, &attachment->session.setting, options->way == ATTACH_DUMP, ends[1]);
        _exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    attachment->link = ends[0];
    attachment->helper = MAX(pid, 0);
    attachment->session.tracker.listener.watcher = agent_path ? 0 : attachment->helper;
    return pid > 0 || error_from_errno(err, "cannot start a process");
}

static void note_older_children(struct attachment *attachment)
{
    SCOPED(drop_vec) id_vec pids = {0};
    processes_list_children(attachment->target.pid, &pids);
    for (size_t i = 0; i < pids.count; i++) {
        pid_t pid = (pid_t)pids.at[i];
        if (pid == getpid()) // plait is itself a child of the process
            continue;
        vec_push(&attachment->older_children, {pid, clock_read_ns(clock_of_process(pid))});
        processes_list_children(pid, &pids);
    }
}

static void count_older_children(struct attachment *attachment)
{
    int64_t total_ns = 0;
    vec_each (child, &attachment->older_children)
        total_ns += MAX(clock_read_ns(clock_of_process(child->pid)) - child->cpu_ns, 0);
    if (total_ns > LEAST_UNSEEN_NS)
        catalog_warn(attachment->session.recording.catalog, "not_profiled",
                     "Children that were started before the block, such as a pool's workers, used %s of CPU "
                     "that is not in this result. `plait record --pid %d` includes them.",
                     units_format_time((double)total_ns / 1e9).text, attachment->target.pid);
}

// The process waits for the agent's path, its settings and plait's version on our stdout, and answers on
// stdin once it has started the agent.
static bool meet_inside(struct attachment *attachment, const char *agent_path, struct error *err)
{
    char answer;
    if (attachment->session.setting.follow_children)
        note_older_children(attachment);
    printf("%s%c%s%c%s%c", agent_path, '\0', attachment->session.setting.entry, '\0', PLAIT_VERSION, '\0');
    return (fflush(stdout) == 0 && read(STDIN_FILENO, &answer, 1) == 1) ||
           error_set(err, "the process did not load the agent");
}

static bool start(struct attachment *attachment, struct error *err)
{
    struct session *session = &attachment->session;
    const struct record_options *options = session->recording.options;
    SCOPED(drop_memory) char *agent_path = NULL;
    // Every attach uses the same build of the agent, so that a second attach can use the one that is already
    // loaded.
    if ((options->way >= ATTACH_INJECT && !agent_file_find(true, &agent_path, err)) ||
        !take_over_signals(attachment, err) || !session_prepare(session, agent_path, err))
        return false;
    session_start_clock(session);
    if (options->way == ATTACH_FROM_INSIDE)
        return meet_inside(attachment, agent_path, err);
    return start_helper(attachment, agent_path, err) &&
           (options->way != ATTACH_INJECT || injection_hear(attachment->link, attachment->signal_fd, err));
}

static bool begin_writing(struct attachment *attachment, struct error *err)
{
    struct session *session = &attachment->session;
    const struct record_options *options = session->recording.options;
    SCOPED(drop_memory) char *command = listed_process_command(&attachment->target);
    SCOPED(drop_memory) char *folder = proc_read_link(attachment->proc_fd, "cwd");
    if (!session_begin(session, options->pid, command, folder, err))
        return false;
    struct catalog *catalog = session->recording.catalog;
    catalog_read_sources_as(catalog, attachment->proc_fd, attachment->target.start_unix_ns);
    session_put_number(session, "attached_pid", options->pid);
    session_put_number(session, "waits_are_sampled", options->way < ATTACH_INJECT && options->records_waits);
    ranges_of_recording(&session->recording)->began_late = true;
    if (!options->quiet && options->way != ATTACH_FROM_INSIDE && isatty(STDERR_FILENO)) {
        SCOPED(drop_vec) buffer printable = {0};
        text_add_printable(&printable, command);
        fprintf(stderr, "plait: recording %d (%.60s)%s%s; Ctrl-C ends it\n", options->pid, printable.at,
                options->duration_ns ? " for " : "",
                options->duration_ns ? units_format_time((double)options->duration_ns / 1e9).text : "");
    }
    return true;
}

static bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, timeout_ms) > 0;
}

// Takes the helper's warnings, and closes the link once the helper has ended.
static bool is_helper_there(struct attachment *attachment)
{
    if (attachment->link >= 0 &&
        !helper_warnings_take(attachment->link, attachment->session.recording.catalog)) {
        close(attachment->link);
        attachment->link = -1;
    }
    return attachment->link >= 0;
}

static bool goes_on(struct attachment *attachment)
{
    struct session *session = &attachment->session;
    const struct record_options *options = session->recording.options;
    attachment->has_ended = proc_has_ended(attachment->proc_fd);
    if (!is_helper_there(attachment) && options->way == ATTACH_READ_ONLY) {
        catalog_warn(session->recording.catalog, "watcher_ended",
                     "The recording ended early, because plait's sampling process was killed.");
        return false;
    }
    return !(attachment->has_ended && !(options->wait_children && session->recording.processes.count)) &&
           !is_interrupted(attachment, &(bool){0}) &&
           !(options->way == ATTACH_FROM_INSIDE && is_readable(STDIN_FILENO, 0));
}

static void finish(struct attachment *attachment)
{
    struct session *session = &attachment->session;
    struct recording *recording = &session->recording;
    enum attach_way way = recording->options->way;
    if (attachment->link >= 0 && way != ATTACH_DUMP)
        shutdown(attachment->link, SHUT_WR);
    for (int waited_ms = 0; waited_ms < HELPER_END_TIMEOUT_MS && is_helper_there(attachment); waited_ms += 2)
        if (!is_readable(attachment->link, 2))
            process_tracker_run_round(&session->tracker);
    process_tracker_finish(&session->tracker, false);
    cpu_of_recording(recording)->uneven_ns +=
        way == ATTACH_READ_ONLY ? MAX(recording->unseen_children_ns, 0) : 0;
    session->end_ns = clock_now_ns();
    if (recording->unseen_children_ns > MAX(LEAST_UNSEEN_NS, recording->accounted_ns / 100))
        process_put_others(recording, session->end_ns, recording->unseen_children_ns);
    count_older_children(attachment);
    if (!recording->process_count)
        catalog_warn(recording->catalog, "not_profiled",
                     "Process %d ended, or could no longer be read, before "
                     "plait had looked at it.",
                     recording->options->pid);
    session_complete(session, is_interrupted, attachment);
}

bool attachment_record(const struct record_options *options, dump_entry_vec *dump_entries, struct error *err)
{
    SCOPED(attachment_fini) struct attachment attachment = {.signal_fd = -1, .link = -1};
    struct session *session = &attachment.session;
    session_init(session, options);
    attachment.proc_fd = proc_open(options->pid);
    if (!processes_read(options->pid, &attachment.target))
        return error_set(err, "cannot attach to %d: it has already ended", options->pid);
    if (!start(&attachment, err))
        return false;
    limits_raise();
    bool begun = begin_writing(&attachment, err);
    if (options->way == ATTACH_FROM_INSIDE && putchar('1') != EOF) // the profiled block may begin
        fflush(stdout);
    if (begun) {
        while (options->way != ATTACH_DUMP && session_run_round(session) && goes_on(&attachment))
            session_wait(session, options->way == ATTACH_FROM_INSIDE ? STDIN_FILENO : attachment.signal_fd);
        finish(&attachment);
    }
    if (!session_close(session, err) || !begun)
        return false;
    controller_finish(&session->controller);
    vec_each (dump_entry, &session->recording.dump_entries)
        vec_push(dump_entries, *dump_entry);
    if (options->on_written)
        options->on_written(session->output.path);
    return true;
}
