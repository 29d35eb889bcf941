#include "record/recorder.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/units.h"
#include "record/agent_file.h"
#include "record/cgroup.h"
#include "record/child.h"
#include "record/descriptors.h"
#include "record/drain.h"
#include "record/output.h"
#include "record/perf_event.h"
#include "record/steering.h"

enum { DRAIN_PERIOD_MS = 20, BUSY_PERIOD_MS = 1, IDLE_PERIOD_MS = 100, SAMPLES_TO_MEASURE_INTERVAL = 100 };
#define TIME_TO_DIE_NS (5 * SECOND)
#define PROGRESS_PERIOD_NS (200 * MILLISECOND)

struct run {
    struct recording recording;
    struct roster roster;
    struct steering steering;
    struct relay relay;
    struct output output;
    struct launch_setting setting;
    struct child child;
    struct error slow_because; // empty if the interval is as asked

    bool program_ended, nothing_to_wait_for;
    int64_t kill_at_ns; // 0 unless the program has been asked to end
    int wait_status;
    int64_t end_ns, reaped_cpu_ns, oom_kills_before;
};

static void choose_interval(struct run *run)
{
    int64_t interval_ns = run->recording.options->interval_ns, tick_ns = clock_tick_ns(), shortest_ns;
    if (interval_ns < tick_ns && perf_event_shortest_period(&shortest_ns, &run->slow_because)) {
        if (shortest_ns > interval_ns)
            error_set(&run->slow_because, "kernel.perf_event_max_sample_rate allows no more");
        interval_ns = MAX(interval_ns, shortest_ns);
    } else {
        interval_ns = MAX(interval_ns, tick_ns);
    }
    run->setting.interval_ns = (uint64_t)interval_ns;
    run->recording.interval_ns = interval_ns;
    run->recording.tick_ns = tick_ns;
}

static bool add_wishes(struct launch_setting *setting, enum launch_wish kind, const text_vec *texts,
                       struct error *err)
{
    vec_each (text, texts)
        if (!launch_setting_add_wish(setting, kind, *text))
            return error_wrong_call(err, "the names of domains and functions may take %d bytes in all",
                                    LAUNCH_WISHES_ROOM);
    return true;
}

static bool prepare(struct run *run, struct error *err)
{
    struct recording *recording = &run->recording;
    SCOPED(drop_memory) char *agent_path = NULL;
    descriptors_reserve_standard();
    gethostname(recording->host, sizeof recording->host - 1);
    const struct record_options *options = recording->options;
    if (!add_wishes(&run->setting, WISH_DOMAIN, &options->domains, err) ||
        !add_wishes(&run->setting, WISH_NO_DOMAIN, &options->excluded_domains, err) ||
        !add_wishes(&run->setting, WISH_FUNCTION, &options->range_functions, err) ||
        !agent_file_find(options->memory_interval, &agent_path, err) || !relay_open(&run->relay, err) ||
        !control_open(&run->steering.server, err) ||
        !output_create(recording->options, recording->host, &run->output, err) ||
        !listener_open(&run->roster.listener, &run->setting, err))
        return false;
    stat(agent_path, &recording->agent_file);
    choose_interval(run);
    run->setting.use_counter = tick_clock_can_use_counter();
    run->setting.records_waits = options->records_waits;
    run->setting.memory_interval = (uint64_t)options->memory_interval;
    run->setting.follow_children = !recording->options->no_children;
    SCOPED(drop_memory) char *preload_name = agent_file_preload_name(agent_path);
    launch_setting_compose(&run->setting, preload_name);
    if (recording->options->wait_children)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    run->oom_kills_before = cgroup_oom_kills();
    return true;
}

static void put_number(struct run *run, const char *key, int64_t value)
{
    store_put(run->recording.writer, STORE_META, STORE_TEXT(key), STORE_INTEGER(value));
}

static void put_progress(struct run *run, int64_t now_ns)
{
    struct recording *recording = &run->recording;
    bool measured = recording->intervals >= SAMPLES_TO_MEASURE_INTERVAL;
    put_number(run, "elapsed_ns", recording_time(recording, now_ns));
    put_number(run, "interval_ns",
               measured ? recording_round(recording->intervals_ns / recording->intervals)
                        : recording->interval_ns);
    put_number(run, "lost_samples", (int64_t)recording->lost_samples);
    put_number(run, "lost_records", (int64_t)recording->lost_records);
    put_number(run, "lost_allocations", (int64_t)recording->lost_allocations);
    put_number(run, "lost_ranges", (int64_t)recording->ranges.lost);
    put_number(run, "stalled_ns", recording->ranges.stalled_ns);
    range_log_warn(&recording->ranges, recording->catalog);
}

static void describe_progress(void *context)
{
    struct run *run = context;
    int64_t now_ns = clock_now_ns();
    roster_put_open_ranges(&run->roster, now_ns);
    roster_put_open_waits(&run->roster);
    put_progress(run, now_ns);
}

static void describe_start(struct run *run)
{
    struct recording *recording = &run->recording;
    SCOPED(drop_vec) buffer command = {0};
    for (char **word = recording->options->command; *word; word++) {
        buffer_add_text(&command, command.count ? " " : "");
        buffer_add_shell_word(&command, *word);
    }
    SCOPED(drop_memory) char *folder = getcwd(NULL, 0);
    store_put(recording->writer, STORE_META, STORE_TEXT("command"), STORE_TEXT(command.at));
    store_put(recording->writer, STORE_META, STORE_TEXT("folder"), STORE_TEXT(folder));
    store_put(recording->writer, STORE_META, STORE_TEXT("plait_version"), STORE_TEXT(PLAIT_VERSION));
    put_number(run, "start_unix_ns", clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - recording->start_ns));
    store_put(recording->writer, STORE_META, STORE_TEXT(CONTROL_META_KEY),
              STORE_TEXT(run->steering.server.name));
    const char *other_tool = launch_variable(environ, LAUNCH_NVTX_VARIABLE);
    recording->ranges.oddities[WIRE_OTHER_TOOL] = other_tool && *other_tool;
    put_number(run, "cpus", cgroup_cpu_count());
    put_number(run, "has_waits", recording->options->records_waits);
    put_number(run, "memory_interval", recording->options->memory_interval);
    put_number(run, "memory_limit", cgroup_memory_limit());
    put_number(run, "requested_interval_ns", recording->options->interval_ns);
    put_progress(run, clock_now_ns());
    if (*run->slow_because.message)
        catalog_warn(
            recording->catalog, "interval", "Samples are %s apart, not %s: %s. `plait doctor` says more.",
            units_format_time((double)recording->interval_ns / 1e9).text,
            units_format_time((double)recording->options->interval_ns / 1e9).text, run->slow_because.message);
    if (run->child.obstacle != LAUNCH_CLEAR)
        drain_warn_left_alone(recording, run->child.path, run->child.obstacle);
}

static bool begin_writing(struct run *run, struct error *err)
{
    struct recording *recording = &run->recording;
    if (!output_claim(&run->output, err))
        return false;
    if (!store_writer_open(run->output.path, &recording->writer, err))
        return error_prefix(err, "cannot write %s", run->output.path);
    recording->catalog = catalog_new(recording->writer, recording->options);
    if (!(recording->namer = namer_new(recording->catalog, &recording->options->search_dirs)))
        return error_set(err, "cannot start a thread");
    const struct record_options *options = recording->options;
    recording->ranges.writer = recording->ranges.book.writer = recording->writer;
    recording->ranges.book.trigger = options->capture_range;
    gate_init(&recording->ranges.gate, recording->writer,
              (struct gate_options){options->start_paused, options->capture_range != NULL,
                                    options->capture_skip, options->capture_count});
    describe_start(run);
    store_writer_hurry(recording->writer); // plait control needs the socket's name
    return true;
}

static void reap(struct run *run, pid_t pid)
{
    int status;
    struct rusage usage;
    if (run->roster.listener.fd >= 0)
        roster_note_exit(&run->roster, pid);
    if (wait4(pid, &status, 0, &usage) != pid)
        return;
    if (pid == run->relay.witness.pid) {
        run->relay.witness.pid = 0;
        return;
    }
    run->reaped_cpu_ns += (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
                          (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
    if (pid == run->child.pid) {
        run->program_ended = true;
        run->wait_status = status;
        witness_dismiss(&run->relay.witness);
        relay_was_interrupted(&run->relay); // signals until now were for the program
    }
}

// Returns whether there is still something to wait for.
static bool look_after_children(struct run *run)
{
    bool all = run->recording.options->wait_children;
    for (;;) {
        siginfo_t info = {0};
        if (waitid(all ? P_ALL : P_PID, (id_t)run->child.pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
            return false;
        if (!info.si_pid)
            break;
        reap(run, info.si_pid);
    }
    if (run->program_ended)
        return !relay_was_interrupted(&run->relay);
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

static bool keep_waiting(struct run *run)
{
    if (run->kill_at_ns && clock_now_ns() > run->kill_at_ns && !run->program_ended)
        kill(run->child.pid, SIGKILL);
    run->nothing_to_wait_for = run->nothing_to_wait_for || !look_after_children(run);
    return !run->nothing_to_wait_for;
}

static int period_ms(const struct run *run)
{
    if (run->recording.was_busy)
        return BUSY_PERIOD_MS;
    bool is_idle = clock_now_ns() - run->roster.active_at_ns > SECOND;
    return is_idle && !steering_is_alert(&run->steering) ? IDLE_PERIOD_MS : DRAIN_PERIOD_MS;
}

static void watch(struct run *run)
{
    for (int64_t progress_at_ns = 0; keep_waiting(run) && !steering_tend(&run->steering) &&
                                     !store_writer_gave_up(run->recording.writer);) {
        roster_tend(&run->roster);
        steering_answer(&run->steering, describe_progress, run);
        if (clock_now_ns() >= progress_at_ns) {
            progress_at_ns = clock_now_ns() + PROGRESS_PERIOD_NS;
            describe_progress(run);
        }
        wait_for_signals(run, period_ms(run));
    }
}

static void end_recording(struct run *run)
{
    SCOPED(drop_vec) id_vec pids = {0};
    bool kills = run->recording.options->kill && !run->nothing_to_wait_for && !run->steering.stop_asked &&
                 !store_writer_gave_up(run->recording.writer);
    if (kills) {
        run->roster.poll_at_ns = 0;
        roster_tend(&run->roster); // so that the pids are of processes that are alive
        roster_list_pids(&run->roster, &pids);
    }
    run->end_ns = clock_now_ns();
    roster_finish(&run->roster, run->nothing_to_wait_for);
    if (!run->nothing_to_wait_for)
        run->end_ns = clock_now_ns();
    vec_each (pid, &pids)
        if ((pid_t)*pid != run->child.pid)
            kill((pid_t)*pid, SIGTERM);
    if (kills && !run->program_ended) {
        kill(run->child.pid, SIGTERM);
        run->kill_at_ns = clock_now_ns() + TIME_TO_DIE_NS;
    }
}

static void wait_for_names(struct run *run)
{
    bool shown = false;
    for (size_t left; (left = namer_wait(run->recording.namer, PROGRESS_PERIOD_NS / 2)) > 0;) {
        if (!keep_waiting(run) && relay_was_interrupted(&run->relay)) {
            namer_hurry(run->recording.namer);
            catalog_warn(run->recording.catalog, "naming_cut_short",
                         "plait was interrupted while it read debug information, so some native frames have "
                         "no source lines.");
        }
        if (clock_now_ns() - run->end_ns > SECOND && run->nothing_to_wait_for && isatty(STDERR_FILENO) &&
            !run->recording.options->quiet) {
            fprintf(stderr,
                    "\r\033[Kplait: naming native code, %s addresses to go (Ctrl-C skips source lines)",
                    units_format_count((int64_t)left).text);
            shown = true;
        }
    }
    if (shown)
        fputs("\r\033[K", stderr);
}

static void describe_end(struct run *run)
{
    struct recording *recording = &run->recording;
    // Every process spends a little after the agent's last word. More than that was used by
    // programs that the agent could not enter.
    int64_t rest_ns = run->reaped_cpu_ns - recording->accounted_ns;
    if (!recording->options->no_children && rest_ns > MAX(MILLISECOND, recording->accounted_ns / 1000))
        process_put_others(recording, run->end_ns, rest_ns);
    if (!recording->process_count && run->child.obstacle == LAUNCH_CLEAR)
        catalog_warn(recording->catalog, "not_profiled",
                     "%s ran without being profiled: the agent did not start in it.", run->child.path);
    roster_flush(&run->roster);
    range_log_warn_unused(&recording->ranges, recording->catalog, &recording->options->range_functions,
                          &recording->options->domains);
    put_progress(run, run->end_ns);
    bool signalled = WIFSIGNALED(run->wait_status);
    if (run->program_ended)
        put_number(run, signalled ? "signal" : "exit_code",
                   signalled ? WTERMSIG(run->wait_status) : WEXITSTATUS(run->wait_status));
    put_number(run, "oom_killed",
               signalled && WTERMSIG(run->wait_status) == SIGKILL &&
                   cgroup_oom_kills() > run->oom_kills_before);
    wait_for_names(run);
    put_number(run, "complete", true);
}

static void run_fini(struct run *run)
{
    struct recording *recording = &run->recording;
    namer_free(recording->namer);
    vec_each (library, &recording->libraries)
        library_free(*library);
    vec_fini(&recording->libraries);
    interner_fini(&recording->rules);
    python_codes_forget_all(recording);
    if (recording->catalog)
        catalog_free(recording->catalog);
    range_log_fini(&recording->ranges);
    releases_fini(&recording->releases);
    idmap_fini(&recording->objects);
    control_close(&run->steering.server);
    listener_close(&run->roster.listener);
    output_fini(&run->output);
    relay_close(&run->relay);
}

static bool write_result(struct run *run, struct error *err)
{
    bool begun = begin_writing(run, err);
    if (begun) {
        watch(run);
        end_recording(run);
        describe_end(run);
    }
    listener_close(&run->roster.listener);
    namer_free(MOVE(run->recording.namer));
    if (run->recording.writer && !store_writer_close(run->recording.writer, err))
        return error_prefix(err, "%s is incomplete", run->output.path);
    return begun;
}

bool record(const struct record_options *options, struct record_outcome *out, struct error *err)
{
    SCOPED(run_fini)
    struct run run = {.recording.options = options,
                      .roster.listener.fd = -1,
                      .steering.server.fd = -1,
                      .relay = {.signal_fd = -1, .witness.fd = -1}};
    run.roster.recording = &run.recording;
    run.steering.roster = &run.roster;
    *out = (struct record_outcome){.failure_status = RECORD_FAILED};
    if (!prepare(&run, err))
        return false;
    tick_clock_start(&run.recording.ranges.clock, run.setting.use_counter,
                     tick_clock_read(run.setting.use_counter));
    run.recording.start_ns = run.recording.ranges.clock.start_ns;
    if (!child_start(options->command, &run.setting, &run.relay, &run.child, &out->failure_status, err))
        return false;
    run.steering.program = run.child.pid;
    descriptors_let_go();

    bool written = write_result(&run, err);
    if (written)
        steering_finish(&run.steering);
    control_close(&run.steering.server);
    // A program that is being ended has its last words first.
    while (run.kill_at_ns && keep_waiting(&run))
        wait_for_signals(&run, DRAIN_PERIOD_MS);
    if (written && options->on_written)
        options->on_written(run.output.path);
    // Even when it records no more, plait stays the program's parent to the end.
    while (keep_waiting(&run))
        wait_for_signals(&run, 5 * DRAIN_PERIOD_MS);
    out->wait_status = run.wait_status;
    return written;
}
