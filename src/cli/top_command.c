// `plait top`: a live table of a process's hotspots. A child process, the "recorder", records into a
// temporary result file. Once a second the parent opens that file, selects the events of the time shown, and
// draws the hotspots view of them.
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "analysis/engine/warnings.h"
#include "cli/destination.h"
#include "cli/reading.h"
#include "cli/screen.h"
#include "cli/target.h"
#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/units.h"
#include "output/text/text_views.h"
#include "record/attach/attachment.h"
#include "store/file/scratch.h"

#define WINDOW_NS (10 * SECOND)
#define PERIOD_NS SECOND
#define FIRST_PERIOD_NS (250 * MILLISECOND)
enum { INTERVAL = OPTION_PROCESS + 1, NO_CHILDREN, HEADING_LINES = 7 };

static const struct option options[] = {
    {"--interval", NULL, "TIME", "Time between samples; by default 10ms", INTERVAL},
    {"--frames", NULL, "MODE", "At first: mixed (the default), python, user, user-plus-one, native or all",
     OPTION_FRAMES},
    {"--no-children", NULL, NULL, "Leave out the processes that it starts", NO_CHILDREN},
    {0},
};

struct top {
    char *path;
    pid_t recorder;
    int outcome_fd; // a pipe that carries the recorder's error, if any, and closes as it ends
    int signal_fd;
    struct screen screen;
    enum frames_mode frames;
    bool by_total, by_thread, shows_waits, shows_all, is_paused;
    bool has_samples;
    int64_t until_ns; // the end of what is shown
};

static void top_fini(struct top *top)
{
    screen_give_back(&top->screen);
    if (top->recorder > 0) {
        kill(top->recorder, SIGKILL); // nobody is going to read the rest
        waitpid(top->recorder, NULL, 0);
    }
    drop_fd(&top->outcome_fd);
    drop_fd(&top->signal_fd);
    drop_scratch(&top->path);
}

static bool start_recorder(struct top *top, const struct record_options *chosen, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_from_errno(err, "cannot start a process");
    top->recorder = fork();
    if (top->recorder < 0)
        return error_from_errno(err, "cannot start a process");
    if (top->recorder == 0) {
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        pid_t parent = getppid();
        if (!attachment_record(chosen, NULL, err))
            dprintf(ends[1], "%s", err->message);
        if (getppid() != parent) // the parent has died, and cannot clean up
            drop_scratch(&top->path);
        _exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    top->outcome_fd = ends[0];
    return true;
}

static bool draw_hotspots(struct top *top, struct report report, buffer *out)
{
    struct error err;
    SCOPED(reading_fini) struct reading reading = {0};
    if (!result_open(top->path, &reading.result, &err))
        return false;
    if (!top->is_paused)
        top->until_ns = reading.result->elapsed_ns;
    SCOPED(drop_memory)
    char *span =
        alloc_printf("%.6f:%.6f", top->shows_all ? 0 : (double)MAX(top->until_ns - WINDOW_NS, 0) / 1e9,
                     (double)top->until_ns / 1e9);
    reading.query = (struct query){.time_span = span,
                                   .frames = top->frames,
                                   .metric = top->shows_waits ? METRIC_WAIT : METRIC_CPU,
                                   .group_by = top->by_thread ? 1U << KEY_THREAD | 1U << KEY_FUNCTION : 0,
                                   .sort = top->by_total ? "total" : "self"};
    SCOPED(table_fini) struct table table = {0};
    struct selection *selection = &reading.selection;
    report.selection = selection;
    if (!selection_init(selection, reading.result, &reading.query, &err) ||
        !view_build(&hotspots_view, selection, &table, &err) || !table_sort(&table, reading.query.sort, &err))
        return false;
    const struct totals *totals = &selection->totals;
    struct page page = {out, report.width, report.colour};
    int64_t span_ns = MAX(totals->to_ns - totals->from_ns, 1);
    page_line(&page, STYLE_STRONG, "%s", reading.result->command);
    page_line(&page, STYLE_PLAIN, "pid %d · %.0f%% CPU over %s %s · %d process%s, %d thread%s%s",
              (int)reading.result->attached_pid, 100 * (double)totals->cpu_ns / (double)span_ns,
              top->shows_all ? "all" : "the last", units_format_time((double)span_ns / 1e9).text,
              (int)totals->processes, totals->processes == 1 ? "" : "es", (int)totals->threads,
              totals->threads == 1 ? "" : "s", top->is_paused ? " · paused" : "");
    warnings_complete(reading.result);
    vec_each (warning, &reading.result->warnings)
        if (strcmp(warning->code, "incomplete") != 0 && warning < reading.result->warnings.at + 2)
            page_line(&page, STYLE_WARNING, "Warning: %s", warning->message);
    report.limit = (int64_t)MAX(screen_height(), HEADING_LINES + 1) - HEADING_LINES + 2;
    table_limit(&table, (size_t)report.limit);
    table.left_out = 0;
    report.table = &table;
    top->has_samples |= table.rows.count > 0;
    if (table.rows.count) {
        draw_table(&page, &report);
    } else {
        page_gap(&page);
        page_line(&page, STYLE_PLAIN, "%s",
                  top->shows_waits ? "No thread has waited."
                                   : "It has used no CPU. Press w for where it waits.");
    }
    return true;
}

static void draw(struct top *top)
{
    SCOPED(drop_vec) buffer text = {0}, keys = {0};
    struct report report = {.view = &hotspots_view};
    destination_fit(STDOUT_FILENO, &report);
    if (!draw_hotspots(top, report, &text))
        buffer_add_text(&text, "Attaching…\n");
    page_line(&(struct page){&keys, report.width, report.colour}, STYLE_FAINT,
              "s sort: %s  f frames: %s  w %s  t threads  a %s  p %s  q quit",
              top->by_total ? "total" : "self", frames_mode_names[top->frames],
              top->shows_waits ? "CPU" : "waits", top->shows_all ? "recent" : "all",
              top->is_paused ? "resume" : "pause");
    keys.at[strcspn(keys.at, "\n")] = '\0';
    screen_show(buffer_text(&text), keys.at);
}

// take_keys and take_signal return false if it is time to leave.
static bool take_keys(struct top *top)
{
    char keys[64];
    ssize_t count = read(STDIN_FILENO, keys, sizeof keys);
    for (ssize_t i = 0; i < count && keys[i] != '\033'; i++) { // an escape sequence has no key of ours
        if (keys[i] == 'q')
            return false;
        top->by_total ^= keys[i] == 's';
        if (keys[i] == 'f')
            top->frames = (top->frames + 1) % FRAMES_MODE_COUNT;
        top->shows_waits ^= keys[i] == 'w';
        top->by_thread ^= keys[i] == 't';
        top->shows_all ^= keys[i] == 'a';
        top->is_paused ^= keys[i] == 'p' || keys[i] == ' ';
    }
    return count > 0;
}

static bool take_signal(struct top *top)
{
    struct signalfd_siginfo info;
    if (read(top->signal_fd, &info, sizeof info) != sizeof info || info.ssi_signo == SIGWINCH)
        return true;
    if (info.ssi_signo != SIGTSTP)
        return false;
    screen_give_back(&top->screen);
    raise(SIGSTOP);
    screen_take(&top->screen);
    return true;
}

static bool show(struct top *top, pid_t pid, struct error *err)
{
    screen_take(&top->screen);
    for (int64_t start_ns = clock_now_ns();;) {
        draw(top);
        struct pollfd events[] = {
            {STDIN_FILENO, POLLIN, 0}, {top->signal_fd, POLLIN, 0}, {top->outcome_fd, POLLIN, 0}};
        bool is_early = !top->has_samples && clock_now_ns() - start_ns < 2 * PERIOD_NS;
        poll(events, COUNT_OF(events),
             top->is_paused ? -1 : (int)((is_early ? FIRST_PERIOD_NS : PERIOD_NS) / MILLISECOND));
        if ((events[0].revents && !take_keys(top)) || (events[1].revents && !take_signal(top)))
            return true;
        if (events[2].revents)
            break;
    }
    screen_give_back(&top->screen);
    if (read(top->outcome_fd, err->message, sizeof err->message - 1) > 0)
        return false;
    fprintf(stderr, "plait: process %d has ended\n", pid);
    return true;
}

static bool watch(const struct call *call, struct error *err)
{
    SCOPED(top_fini) struct top top = {.outcome_fd = -1, .signal_fd = -1};
    SCOPED(reading_fini) struct reading given_options = {0};
    SCOPED(drop_memory) char *name = NULL;
    struct record_options chosen = {.interval_ns = TARGET_USUAL_INTERVAL_NS,
                                    .records_waits = true,
                                    .force = true,
                                    .no_source = true,
                                    .quiet = true};
    if (call->operands.count)
        return error_wrong_call(err, "top takes no '%s'; did you mean --pid %s?", call->operands.at[0],
                                call->operands.at[0]);
    vec_each (given, &call->options) {
        chosen.no_children |= given->option->id == NO_CHILDREN;
        if (given->option->id == INTERVAL && !target_parse_interval(given->value, &chosen.interval_ns, err))
            return false;
    }
    if (!reading_parse(&given_options, call, err) || !target_find(call, true, &chosen.pid, &name, err))
        return false;
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return error_set(err, "top needs a terminal; `plait record --pid %d --duration 10s` prints a summary",
                         chosen.pid);
    static const int heard[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(heard); i++)
        sigaddset(&signals, heard[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    top.signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    top.frames = given_options.query.frames;
    if (!scratch_make(&top.path, err))
        return false;
    chosen.output = top.path;
    return start_recorder(&top, &chosen, err) && show(&top, chosen.pid, err);
}

static int run(const struct call *call, struct error *err)
{
    return watch(call, err) ? EXIT_SUCCESS : command_failure(err);
}

const struct command top_command = {
    .name = "top",
    .usage = " --pid PID | --process NAME [OPTIONS]",
    .summary = "Show a live table of a running process's hotspots",
    .description = "Shows where a process and its children have spent the last ten seconds. It only\n"
                   "reads them.\n\n"
                   "Keys: s sorts by self or total time, f goes to the next frames mode, w shows\n"
                   "waits or CPU, t splits by thread, a shows all time so far, p pauses, q quits.",
    .examples = "  plait top --pid 4242\n"
                "  plait top --process gunicorn --frames python\n",
    .options = (const struct option *const[]){target_options, options, NULL},
    .run = run,
};
