#include "record/launch/recorder.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/base/buffer.h"
#include "common/base/limits.h"
#include "common/base/text.h"
#include "record/launch/child.h"
#include "record/launch/oom_watch.h"
#include "record/launch/rescue.h"
#include "record/ranges/range_source.h"
#include "record/session/agent_file.h"
#include "record/session/descriptors.h"
#include "record/session/drain.h"
#include "record/session/session.h"

enum {
    DYING_PERIOD_MS = 20,
    IDLE_PERIOD_MS = 100
};                                  // between looks at the program once the recording is over
#define TIME_TO_DIE_NS (5 * SECOND) // from SIGTERM to SIGKILL

struct run {
    // Reads the processes' ring buffers in rounds, and writes the result.
    struct session session;
    // Passes signals on to the program. Its monitor is a helper process in plait's process group.
    struct relay relay;
    struct child child;
    // If plait crashes it executes itself anew with this state, and goes on in record_after_failure.
    struct rescue rescue;

    bool program_ended, nothing_to_wait_for;
    int64_t end_at_ns;  // when to ask the program to end, if the recording ended before its time; or 0
    int64_t kill_at_ns; // 0 unless the program has been asked to end
    int wait_status;
    int64_t reaped_cpu_ns;
    struct oom_watch oom_watch;
};

static bool prepare(struct run *run, struct error *err)
{
    const struct record_options *options = run->session.recording.options;
    SCOPED(drop_memory) char *agent_path = NULL;
    if (!agent_file_find(options->memory_interval, &agent_path, err) || !relay_open(&run->relay, err) ||
        !session_prepare(&run->session, agent_path, err))
        return false;
    if (options->wait_children)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    oom_watch_poll(&run->oom_watch, 0);
    return true;
}

static bool begin_writing(struct run *run, struct error *err)
{
    struct recording *recording = &run->session.recording;
    SCOPED(drop_vec) buffer command = {0};
    for (char **word = recording->options->command; *word; word++)
        buffer_add_next_shell_word(&command, *word);
    SCOPED(drop_memory) char *folder = getcwd(NULL, 0);
    const char *other_tool = launch_variable(environ, LAUNCH_NVTX_VARIABLE);
    // Warns if another tool is already set up to receive the program's NVTX calls.
    ranges_of_recording(recording)->oddities[WIRE_OTHER_TOOL] = other_tool && *other_tool;
    if (!session_begin(&run->session, run->child.pid, command.at, folder, err))
        return false;
    run->rescue.result = run->session.output.path;
    // An obstacle is a reason why the agent could not be preloaded, such as static linking.
    if (run->child.obstacle != LAUNCH_CLEAR)
        drain_warn_not_profiled(recording, run->child.path, run->child.obstacle);
    return true;
}

static void reap(struct run *run, pid_t pid)
{
    int status;
    struct rusage usage;
    if (run->session.tracker.listener.fd >= 0)
        process_tracker_note_exit(&run->session.tracker, pid);
    if (wait4(pid, &status, 0, &usage) != pid)
        return;
    if (pid == run->relay.monitor.pid) {
        run->relay.monitor.pid = 0;
        return;
    }
    run->reaped_cpu_ns += (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
                          (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
    if (pid == run->child.pid) {
        run->program_ended = true;
        run->wait_status = status;
        group_monitor_stop(&run->relay.monitor);
        relay_was_interrupted(&run->relay); // signals until now were for the program
    }
}

// Returns whether there is still something to wait for.
static bool check_children(struct run *run)
{
    bool all = run->session.recording.options->wait_children;
    for (;;) {
        siginfo_t info = {0};
        if (waitid(all ? P_ALL : P_PID, (id_t)run->child.pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
            return false;
        if (!info.si_pid)
            break;
        if (info.si_pid == run->child.pid) {
            run->rescue.wait_status =
                info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : W_EXITCODE(0, info.si_status);
            atomic_signal_fence(memory_order_seq_cst);
            run->rescue.program_ended = true;
        }
        reap(run, info.si_pid);
    }
    if (run->program_ended)
        return !relay_was_interrupted(&run->relay);
    oom_watch_poll(&run->oom_watch, run->child.pid);
    relay_pass_on(&run->relay, run->child.pid);
    siginfo_t stop = {0};
    if (waitid(P_PID, (id_t)run->child.pid, &stop, WSTOPPED | WNOHANG) == 0 && stop.si_pid)
        relay_follow_stop(&run->relay, run->child.pid, stop.si_status);
    return true;
}

static void wait_for_signals(struct run *run, int timeout_ms)
{
    struct pollfd signals = {run->relay.signal_fd, POLLIN, 0};
    poll(&signals, 1, timeout_ms);
}

static void ask_to_end(struct run *run)
{
    run->end_at_ns = 0;
    if (!run->program_ended) {
        kill(run->child.pid, SIGTERM);
        run->kill_at_ns = clock_now_ns() + TIME_TO_DIE_NS;
    }
}

static bool keep_waiting(struct run *run)
{
    if (run->end_at_ns && clock_now_ns() > run->end_at_ns)
        ask_to_end(run);
    if (run->kill_at_ns && clock_now_ns() > run->kill_at_ns && !run->program_ended)
        kill(run->child.pid, SIGKILL);
    run->nothing_to_wait_for = run->nothing_to_wait_for || !check_children(run);
    return !run->nothing_to_wait_for;
}

static void end_recording(struct run *run)
{
    SCOPED(drop_vec) id_vec pids = {0};
    const struct controller *controller = &run->session.controller;
    const struct record_options *options = run->session.recording.options;
    if (controller->ends_early && !controller->stop_asked && options->kill && options->duration_ns)
        run->end_at_ns = run->session.recording.start_ns + options->duration_ns;
    bool wants_kill =
        controller->stop_asked ? controller->kill_asked : options->kill && !controller->ends_early;
    bool kills =
        wants_kill && !run->nothing_to_wait_for && !store_writer_gave_up(run->session.recording.writer);
    if (kills) {
        run->session.tracker.poll_at_ns = 0;
        process_tracker_run_round(&run->session.tracker); // so that the pids are of processes that are alive
        process_tracker_list_pids(&run->session.tracker, &pids);
    }
    run->session.end_ns = clock_now_ns();
    process_tracker_finish(&run->session.tracker, run->nothing_to_wait_for);
    if (!run->nothing_to_wait_for)
        run->session.end_ns = clock_now_ns();
    vec_each (pid, &pids)
        if ((pid_t)*pid != run->child.pid)
            kill((pid_t)*pid, SIGTERM);
    if (kills)
        ask_to_end(run);
}

static bool is_interrupted(void *context, bool *may_print)
{
    struct run *run = context;
    *may_print = !keep_waiting(run);
    return *may_print && relay_was_interrupted(&run->relay);
}

static void describe_end(struct run *run)
{
    struct recording *recording = &run->session.recording;
    // Every process uses a little CPU time after its agent's final report. More than that was used by
    // programs that the agent could not enter.
    int64_t rest_ns = run->reaped_cpu_ns - recording->accounted_ns;
    bool has_recorded_a_process = recording->process_count > 0;
    bool wants_all = !recording->options->no_children && !recording->options->excluded_programs.count;
    if (wants_all && rest_ns > MAX(MILLISECOND, recording->accounted_ns / 1000))
        process_put_others(recording, run->session.end_ns, rest_ns);
    if (wants_all && run->child.obstacle == LAUNCH_CLEAR && has_recorded_a_process)
        unseen_warn_of_processes(&run->session.tracker, rest_ns);
    if (!has_recorded_a_process && run->child.obstacle == LAUNCH_CLEAR)
        catalog_warn(recording->catalog, "not_profiled",
                     "%s ran without being profiled: the agent did not start in it.", run->child.path);
    if (limits_reached())
        catalog_warn(recording->catalog, "limit_reached",
                     "plait reached its limit on %s, so some processes or native names are missing.",
                     limits_reached());
    bool signalled = WIFSIGNALED(run->wait_status);
    if (run->program_ended)
        session_put_number(&run->session, signalled ? "signal" : "exit_code",
                           signalled ? WTERMSIG(run->wait_status) : WEXITSTATUS(run->wait_status));
    session_put_number(&run->session, "oom_killed",
                       signalled && WTERMSIG(run->wait_status) == SIGKILL &&
                           oom_watch_saw_kill(&run->oom_watch));
    session_complete(&run->session, is_interrupted, run);
}

static void run_fini(struct run *run)
{
    rescue_disarm();
    unseen_fini(&run->session.tracker.unseen);
    session_fini(&run->session);
    relay_close(&run->relay);
    oom_watch_fini(&run->oom_watch);
}

static bool write_result(struct run *run, struct error *err)
{
    bool begun = begin_writing(run, err);
    if (begun) {
        while (keep_waiting(run) && session_run_round(&run->session))
            session_wait(&run->session, run->relay.signal_fd);
        end_recording(run);
        describe_end(run);
    }
    return session_close(&run->session, err) && begun;
}

bool record(const struct record_options *options, struct record_outcome *out, struct error *err)
{
    SCOPED(run_fini) struct run run = {.relay = {.signal_fd = -1, .monitor.fd = -1}};
    struct session *session = &run.session;
    session_init(session, options);
    *out = (struct record_outcome){.failure_status = RECORD_FAILED};
    if (!prepare(&run, err))
        return false;
    session_start_clock(session);
    if (!child_start(options->command, &session->setting, &run.relay, &run.child, &out->failure_status, err))
        return false;
    descriptors_close_inherited();
    limits_raise();
    bool kills_after_duration = options->kill && options->duration_ns;
    run.rescue = (struct rescue){
        .program = run.child.pid,
        .wait_children = options->wait_children,
        .end_at_ns = kills_after_duration ? session->recording.start_ns + options->duration_ns : 0,
        .result = ""};
    rescue_arm(&run.rescue, &session->tracker);

    bool written = write_result(&run, err);
    run.rescue.result = "";
    if (written)
        controller_finish(&session->controller);
    control_close(&session->controller.server);
    // A program that is being terminated may still print, and that should come before our summary.
    while (run.kill_at_ns && keep_waiting(&run))
        wait_for_signals(&run, DYING_PERIOD_MS);
    if (written && options->on_written)
        options->on_written(session->output.path);
    // Even when it records no more, plait stays the program's parent to the end.
    while (keep_waiting(&run))
        wait_for_signals(&run, IDLE_PERIOD_MS);
    out->wait_status = run.wait_status;
    out->has_run = run.program_ended;
    return written;
}

int record_after_failure(char **arguments, struct error *err)
{
    struct rescue rescue = {0};
    if (!rescue_parse(arguments, &rescue, err))
        return RECORD_FAILED;
    struct record_options options = {.wait_children = rescue.wait_children};
    struct run run = {.relay = {.signal_fd = -1, .monitor.fd = -1},
                      .child.pid = rescue.program,
                      .program_ended = rescue.program_ended,
                      .wait_status = rescue.wait_status,
                      .end_at_ns = rescue.end_at_ns};
    session_init(&run.session, &options);
    // Without a monitor, signals are still passed on.
    bool has_monitor = relay_open(&run.relay, err);
    if (has_monitor && run.program_ended)
        group_monitor_stop(&run.relay.monitor);
    rescue_explain(&rescue, err);
    while (keep_waiting(&run))
        wait_for_signals(&run, IDLE_PERIOD_MS);
    if (!run.program_ended)
        return RECORD_FAILED;
    SCOPED(drop_vec) buffer line = {0};
    text_add_printable(&line, err->message);
    fprintf(stderr, "plait: %s\n", line.at);
    relay_exit_like(run.wait_status);
}
