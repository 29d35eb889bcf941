#include "record/session/session.h"

#include <poll.h>
#include <sys/utsname.h>

#include "common/base/alloc.h"
#include "common/base/units.h"
#include "common/preload/rank.h"
#include "record/cpu/perf_event.h"
#include "record/session/agent_file.h"
#include "record/session/cgroup.h"
#include "record/session/descriptors.h"
#include "record/session/host_clock.h"
#include "record/session/sources.h"
#include "record/tasks/task_source.h"

enum { DRAIN_PERIOD_MS = 20, BUSY_PERIOD_MS = 1, IDLE_PERIOD_MS = 100 };
#define PROGRESS_PERIOD_NS (200 * MILLISECOND)
// After the run, plait waits this long for debug files that are still being downloaded.
enum { LONGEST_WAIT_FOR_DOWNLOADS_S = 10 };

void session_init(struct session *session, const struct record_options *options)
{
    *session = (struct session){.recording.options = options,
                                .tracker = {.recording = &session->recording, .listener.fd = -1},
                                .controller = {.tracker = &session->tracker, .server.fd = -1}};
    sources_init(&session->recording);
    descriptors_reserve_standard();
}

// A CPU timer cannot fire more often than the kernel's tick. A shorter interval needs perf events.
static void choose_interval(struct session *session, bool has_agent)
{
    int64_t interval_ns = session->recording.options->interval_ns, tick_ns = clock_tick_ns(), shortest_ns;
    if (!has_agent) { // the watcher keeps its own time
        tick_ns = interval_ns;
    } else if (interval_ns < tick_ns && perf_event_shortest_period(&shortest_ns, &session->slow_because)) {
        if (shortest_ns > interval_ns)
            error_set(&session->slow_because, "kernel.perf_event_max_sample_rate allows no more");
        interval_ns = MAX(interval_ns, shortest_ns);
    } else {
        interval_ns = MAX(interval_ns, tick_ns);
    }
    session->setting.interval_ns = (uint64_t)interval_ns;
    session->recording.interval_ns = interval_ns;
    session->recording.tick_ns = tick_ns;
}

static bool add_launch_options(struct launch_setting *setting, enum launch_option kind, const text_vec *texts,
                               struct error *err)
{
    vec_each (text, texts)
        if (!launch_setting_add_option(setting, kind, *text))
            return error_wrong_call(err,
                                    "the names of domains, functions and programs may take %d bytes in all",
                                    LAUNCH_OPTIONS_ROOM);
    return true;
}

bool session_prepare(struct session *session, const char *agent_path, struct error *err)
{
    struct recording *recording = &session->recording;
    const struct record_options *options = recording->options;
    struct launch_setting *setting = &session->setting;
    gethostname(recording->host, sizeof recording->host - 1);
    if (!add_launch_options(setting, LAUNCH_OPTION_DOMAIN, &options->domains, err) ||
        !add_launch_options(setting, LAUNCH_OPTION_EXCLUDED_DOMAIN, &options->excluded_domains, err) ||
        !add_launch_options(setting, LAUNCH_OPTION_RANGE_FUNCTION, &options->range_functions, err) ||
        !add_launch_options(setting, LAUNCH_OPTION_EXCLUDED_PROGRAM, &options->excluded_programs, err) ||
        !control_open(&session->controller.server, err) ||
        !output_create(options, recording->host, &session->output, err) ||
        !listener_open(&session->tracker.listener, agent_path ? options->pid : 0, setting, err))
        return false;
    choose_interval(session, agent_path);
    setting->use_counter = agent_path && tick_clock_can_use_counter();
    // A thread pool's allocations belong to its caller, who is found by the waits.
    setting->only_for_pools = options->memory_interval && !options->records_waits;
    setting->records_waits = options->records_waits || setting->only_for_pools;
    setting->memory_interval = (uint64_t)options->memory_interval;
    setting->follow_children = !options->no_children;
    if (agent_path) {
        recording->agent_path = alloc_text(agent_path);
        stat(agent_path, &recording->agent_file);
        SCOPED(drop_memory) char *preload_name = agent_file_preload_name(agent_path);
        SCOPED(drop_memory) char *jit_entry = agent_file_jit_entry(agent_path);
        launch_setting_add_option(setting, LAUNCH_OPTION_JIT_ENTRY, jit_entry);
        launch_setting_compose(setting, preload_name);
    }
    return true;
}

void session_start_clock(struct session *session)
{
    bool use_counter = session->setting.use_counter;
    tick_clock_start(&session->recording.clock, use_counter, tick_clock_read(use_counter));
    session->recording.start_ns = session->recording.clock.start_ns;
}

void session_put_number(struct session *session, const char *key, int64_t value)
{
    recording_put_number(&session->recording, key, value);
}

static void put_progress(struct session *session, int64_t now_ns)
{
    struct recording *recording = &session->recording;
    session_put_number(session, "elapsed_ns", recording_time(recording, now_ns));
    session_put_number(session, "lost_samples", (int64_t)recording->lost_samples);
    session_put_number(session, "lost_records", (int64_t)recording->lost_records);
    SOURCES_CALL(&recording->sources, put_totals, recording);
}

static void describe_progress(void *context)
{
    struct session *session = context;
    int64_t now_ns = clock_now_ns();
    SOURCES_CALL(&session->recording.sources, put_open_events, &session->recording, now_ns);
    put_progress(session, now_ns);
}

static void describe_start(struct session *session, const char *command, const char *folder)
{
    struct recording *recording = &session->recording;
    store_put(recording->writer, STORE_META, STORE_TEXT("command"), STORE_TEXT(command));
    store_put(recording->writer, STORE_META, STORE_TEXT("folder"), STORE_TEXT(folder));
    store_put(recording->writer, STORE_META, STORE_TEXT("plait_version"), STORE_TEXT(PLAIT_VERSION));
    struct utsname kernel = {0};
    uname(&kernel);
    SCOPED(drop_memory)
    char *system = alloc_printf("%s %s %s", kernel.sysname, kernel.release, kernel.machine);
    store_put(recording->writer, STORE_META, STORE_TEXT("system"), STORE_TEXT(system));
    host_clock_describe(recording->writer, recording->start_ns);
    store_put(recording->writer, STORE_META, STORE_TEXT(CONTROL_META_KEY),
              STORE_TEXT(session->controller.server.name));
    struct stat pid_space = {0};
    stat("/proc/self/ns/pid", &pid_space);
    recording->pid_space = (int64_t)pid_space.st_ino;
    session_put_number(session, "job_size",
                       launch_is_one_of_many(environ) ? MAX(launch_job_size(environ), 0) : 0);
    session_put_number(session, "cpus", cgroup_cpu_count(recording->options->pid));
    session_put_number(session, "keep_last_ns", recording->options->keep_last_ns);
    session_put_number(session, "has_waits", recording->options->records_waits);
    session_put_number(session, "memory_interval", recording->options->memory_interval);
    session_put_number(session, "memory_limit", cgroup_memory_limit(recording->options->pid));
    session_put_number(session, "requested_interval_ns", recording->options->interval_ns);
    put_progress(session, clock_now_ns());
    if (*session->slow_because.message)
        catalog_warn(recording->catalog, "interval",
                     "Samples are %s apart, not %s: %s. `plait doctor` says more.",
                     units_format_time((double)recording->interval_ns / 1e9).text,
                     units_format_time((double)recording->options->interval_ns / 1e9).text,
                     session->slow_because.message);
}

bool session_begin(struct session *session, pid_t program, const char *command, const char *folder,
                   struct error *err)
{
    struct recording *recording = &session->recording;
    session->controller.program = program;
    if (!output_claim(&session->output, err))
        return false;
    if (!store_writer_open(session->output.path, recording->options->keep_last_ns, &recording->writer, err))
        return error_prefix(err, "cannot write %s", session->output.path);
    if (recording->options->keep_secrets)
        store_writer_keep_secrets(recording->writer);
    recording->catalog = catalog_new(recording->writer, recording->options);
    recording->namer = namer_new(recording->catalog, &recording->options->search_dirs);
    if (!recording->namer)
        return error_set(err, "cannot start a thread");
    const struct record_options *options = recording->options;
    // The gate drops the events of pauses, and the sources (CPU samples, waits and so on) make events.
    gate_init(&recording->gate, recording->writer,
              (struct gate_options){options->start_paused, options->capture_range != NULL,
                                    options->capture_skip, options->capture_count});
    SOURCES_CALL(&recording->sources, start, recording);
    describe_start(session, command, folder);
    store_writer_request_commit(recording->writer); // plait control needs the socket's name
    return true;
}

bool session_run_round(struct session *session)
{
    if (controller_poll(&session->controller) || store_writer_gave_up(session->recording.writer))
        return false;
    process_tracker_run_round(&session->tracker);
    controller_answer(&session->controller, describe_progress, session);
    if (clock_now_ns() >= session->progress_at_ns) {
        session->progress_at_ns = clock_now_ns() + PROGRESS_PERIOD_NS;
        describe_progress(session);
    }
    return true;
}

static int period_ms(const struct session *session)
{
    if (session->recording.was_busy)
        return BUSY_PERIOD_MS;
    bool is_idle = clock_now_ns() - session->tracker.active_at_ns > SECOND;
    return is_idle && !controller_needs_prompt_rounds(&session->controller) ? IDLE_PERIOD_MS
                                                                            : DRAIN_PERIOD_MS;
}

void session_wait(const struct session *session, int fd)
{
    int64_t until_look_ns = MAX(task_source_next_look_ns(&session->recording) - clock_now_ns(), 0);
    int64_t timeout_ms = MIN(period_ms(session), until_look_ns / MILLISECOND + 1);
    poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)timeout_ms);
}

static void show_naming(const struct session *session, size_t addresses, bool *is_shown)
{
    if (clock_now_ns() - session->end_ns <= SECOND || !isatty(STDERR_FILENO))
        return;
    fprintf(stderr, "\r\033[Kplait: naming native code, %s addresses to go (Ctrl-C skips source lines)",
            units_format_count((int64_t)addresses).text);
    *is_shown = true;
}

static void clear_line(bool *is_shown)
{
    if (*is_shown)
        fputs("\r\033[K", stderr);
    *is_shown = false;
}

static void wait_for_names(struct session *session, bool (*is_interrupted)(void *context, bool *may_print),
                           void *context)
{
    const struct record_options *options = session->recording.options;
    struct namer *namer = session->recording.namer;
    bool is_shown = false, has_explained_downloads = false;
    int64_t for_downloads_ns = 0; // the time in which nothing else was left to wait for
    for (;;) {
        int64_t start_ns = clock_now_ns();
        struct namer_backlog left = namer_wait(namer, PROGRESS_PERIOD_NS / 2);
        if (!left.addresses && !left.downloads)
            break;
        if (!left.addresses)
            for_downloads_ns += clock_now_ns() - start_ns;
        bool may_print = true, was_interrupted = is_interrupted(context, &may_print);
        if (was_interrupted || for_downloads_ns > LONGEST_WAIT_FOR_DOWNLOADS_S * SECOND)
            namer_cancel_downloads(namer);
        if (was_interrupted && left.addresses) {
            namer_skip_source_lines(namer);
            catalog_warn(session->recording.catalog, "naming_cut_short",
                         "plait was interrupted while it read debug information, so some native frames have "
                         "no source lines.");
        }
        if (may_print && left.addresses && !options->quiet)
            show_naming(session, left.addresses, &is_shown);
        bool may_explain = may_print && (!options->quiet || options->way == ATTACH_DUMP);
        if (may_explain && for_downloads_ns > SECOND && !has_explained_downloads) {
            clear_line(&is_shown);
            fprintf(stderr,
                    "plait: waiting up to %d s for debug files from DEBUGINFOD_URLS (Ctrl-C skips them)\n",
                    LONGEST_WAIT_FOR_DOWNLOADS_S);
            has_explained_downloads = true;
        }
    }
    clear_line(&is_shown);
}

void session_complete(struct session *session, bool (*is_interrupted)(void *context, bool *may_print),
                      void *context)
{
    struct recording *recording = &session->recording;
    process_tracker_flush(&session->tracker);
    SOURCES_CALL(&recording->sources, finish, recording);
    put_progress(session, session->end_ns);
    wait_for_names(session, is_interrupted, context);
    session_put_number(session, "complete", true);
}

bool session_close(struct session *session, struct error *err)
{
    listener_close(&session->tracker.listener);
    namer_free(MOVE(session->recording.namer));
    if (session->recording.writer && !store_writer_close(session->recording.writer, err))
        return error_prefix(err, "%s is incomplete", session->output.path);
    return true;
}

void session_fini(struct session *session)
{
    struct recording *recording = &session->recording;
    namer_free(recording->namer);
    vec_each (library, &recording->libraries)
        library_free(*library);
    vec_fini(&recording->libraries);
    interner_fini(&recording->rules);
    python_codes_forget_all(recording);
    if (recording->catalog)
        catalog_free(recording->catalog);
    sources_fini(recording);
    gate_fini(&recording->gate);
    retired_fini(&session->tracker.expiry.next);
    vec_fini(&recording->dump_entries);
    free(recording->agent_path);
    control_close(&session->controller.server);
    listener_close(&session->tracker.listener);
    output_fini(&session->output);
}
