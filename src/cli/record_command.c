#include "cli/record_command.h"

#include <strings.h>

#include "cli/destination.h"
#include "cli/reading.h"
#include "cli/remote.h"
#include "cli/target.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/preload/program.h"
#include "common/preload/rank.h"
#include "native/symbols/paths.h"
#include "record/attach/attachment.h"
#include "record/launch/recorder.h"
#include "record/launch/relay.h"
#include "record/session/output.h"

#define USUAL_INTERVAL_NS (4 * MILLISECOND)
enum { USUAL_MEMORY_INTERVAL = 512 << 10, LONGEST_MEMORY_INTERVAL = 1 << 30 };

enum {
    OUTPUT,
    FORCE,
    ANALYSIS,
    INTERVAL,
    MEMORY_INTERVAL,
    NO_CHILDREN,
    WAIT_CHILDREN,
    USER_CODE,
    SEARCH_DIR,
    NO_SOURCE,
    KEEP_SECRETS,
    QUIET,
    DURATION,
    KILL,
    START_PAUSED,
    RESUME_AFTER,
    CAPTURE_RANGE,
    CAPTURE_SKIP,
    CAPTURE_COUNT,
    DOMAIN,
    EXCLUDE_DOMAIN,
    RANGE_FUNCTION,
    EXCLUDE_PROGRAM,
    DATA_LIMIT,
    KEEP_LAST,
    SSH,
    REMOTE_PLAIT,
    INJECT,
    FROM_INSIDE
};

static const struct option options[] = {
    {"--output", "-o", "FILE",
     "The result; by default NAME-N.plait with the next free N. {pid}, {rank} and {host} expand", OUTPUT},
    {"--inject", NULL, NULL, "With --pid or --process: load the agent, for exact waits, memory and ranges",
     INJECT},
    {"--from-inside", NULL, NULL, NULL, FROM_INSIDE}, // for plait.record()
    {"--force", NULL, NULL, "Replace FILE if it exists", FORCE},
    {"--analysis", "-a", "LIST",
     "What to record: hotspots, threading, memory or all; by default hotspots,threading", ANALYSIS},
    {"--interval", NULL, "TIME",
     "CPU time between a thread's samples, from 100us; by default 4ms, attached 10ms", INTERVAL},
    {"--memory-interval", NULL, "SIZE",
     "Mean bytes between sampled allocations; by default 512KiB. exact records every one", MEMORY_INTERVAL},
    {"--duration", NULL, "TIME", "Finish the result after that long; the program runs on", DURATION},
    {"--kill", NULL, NULL, "End the program after --duration, or after --capture-count instances", KILL},
    {"--data-limit", NULL, "SIZE", "Finish the result when it is that large; the program runs on",
     DATA_LIMIT},
    {"--keep-last", NULL, "TIME", "Keep only the newest data, and all blocks that are still live", KEEP_LAST},
    {"--start-paused", NULL, NULL, "Record nothing until plait.resume() or `plait control resume`",
     START_PAUSED},
    {"--resume-after", NULL, "TIME", "Start paused, and resume after that long", RESUME_AFTER},
    {"--capture-range", NULL, "NAME", "Record only while that range is open; NAME@DOMAIN picks a domain",
     CAPTURE_RANGE},
    {"--capture-skip", NULL, "N", "Pass over its first N instances", CAPTURE_SKIP},
    {"--capture-count", NULL, "N", "Record N of its instances", CAPTURE_COUNT},
    {"--domain", NULL, "NAME",
     "Record the ranges of this NVTX domain only; repeatable. The default one is NVTX", DOMAIN},
    {"--exclude-domain", NULL, "NAME", "Leave out those of this one; repeatable", EXCLUDE_DOMAIN},
    {"--range-function", NULL, "M:F",
     "Make each call of the Python function F in the module M a range; repeatable", RANGE_FUNCTION},
    {"--no-children", NULL, NULL, "Record the first process only", NO_CHILDREN},
    {"--exclude-program", NULL, "NAME",
     "Leave out programs with this file name, and what they start; repeatable", EXCLUDE_PROGRAM},
    {"--wait-children", NULL, NULL, "Go on until the last child ends", WAIT_CHILDREN},
    {"--user-code", NULL, "PATTERN", USER_CODE_HELP, USER_CODE},
    {"--search-dir", NULL, "DIR", "Also look there for debug files and sources; repeatable", SEARCH_DIR},
    {"--no-source", NULL, NULL, "Keep source text out of the result", NO_SOURCE},
    {"--keep-secrets", NULL, NULL, "Do not mask passwords and tokens in the result", KEEP_SECRETS},
    {"--ssh", NULL, "HOST", "Record on that host, or in HOST:FOLDER, and fetch the result", SSH},
    {"--remote-plait", NULL, "PATH", "With --ssh: plait there, if it is not in that host's PATH",
     REMOTE_PLAIT},
    {"--quiet", "-q", NULL, "Print no summary afterwards", QUIET},
    {0},
};

const char *const record_analyses[RECORD_ANALYSIS_COUNT] = {"hotspots", "threading", "memory", "all"};

static bool choose_analyses(struct record_options *chosen, const char *list, struct error *err)
{
    enum { HOTSPOTS, THREADING, MEMORY, ALL };
    for (;; list++) {
        SCOPED(drop_memory) char *name = alloc_copy(list, strcspn(list, ","));
        size_t index = THREADING; // which can also be called waits, as its view is
        if (strcmp(name, "waits") != 0 &&
            !choice_find(CHOICES(record_analyses, RECORD_ANALYSIS_COUNT), "analysis", name, &index, err))
            return false;
        chosen->records_waits |= index == THREADING || index == ALL;
        if ((index == MEMORY || index == ALL) && !chosen->memory_interval)
            chosen->memory_interval = USUAL_MEMORY_INTERVAL;
        list += strlen(name);
        if (!*list)
            return true;
    }
}

static bool choose_memory_interval(struct record_options *chosen, const char *text, struct error *err)
{
    if (!chosen->memory_interval)
        return error_wrong_call(err, "--memory-interval needs -a memory or -a all");
    if (strcasecmp(text, "exact") == 0) {
        chosen->memory_interval = HEAP_EXACT;
        return true;
    }
    return units_parse_size(text, &chosen->memory_interval, err) &&
           ((chosen->memory_interval > 0 && chosen->memory_interval <= LONGEST_MEMORY_INTERVAL) ||
            error_wrong_call(err, "--memory-interval must be exact, or from 1B to 1GiB"));
}

static bool apply(struct record_options *chosen, int id, const char *value, struct error *err)
{
    bool *const flags[] = {[FORCE] = &chosen->force,
                           [NO_CHILDREN] = &chosen->no_children,
                           [WAIT_CHILDREN] = &chosen->wait_children,
                           [NO_SOURCE] = &chosen->no_source,
                           [KEEP_SECRETS] = &chosen->keep_secrets,
                           [QUIET] = &chosen->quiet,
                           [KILL] = &chosen->kill,
                           [START_PAUSED] = &chosen->start_paused};
    switch (id) {
    case OUTPUT:
        chosen->output = value;
        return *value || error_wrong_call(err, "-o needs a file name");
    case ANALYSIS:
        return choose_analyses(chosen, value, err);
    case INTERVAL:
        return target_parse_interval(value, &chosen->interval_ns, err);
    case MEMORY_INTERVAL:
        return choose_memory_interval(chosen, value, err);
    case USER_CODE:
        return reading_add_user_code(&chosen->user_code, value, err);
    case SEARCH_DIR:
        vec_push(&chosen->search_dirs, value);
        return access(value, X_OK) == 0 || error_from_errno(err, "cannot search %s", value);
    case DURATION:
        return units_parse_time(value, &chosen->duration_ns, err) &&
               (chosen->duration_ns > 0 || error_wrong_call(err, "--duration must be more than 0"));
    case DATA_LIMIT:
        return units_parse_size(value, &chosen->data_limit, err);
    case KEEP_LAST:
        return units_parse_time(value, &chosen->keep_last_ns, err) &&
               (chosen->keep_last_ns > 0 || error_wrong_call(err, "--keep-last must be more than 0"));
    case EXCLUDE_PROGRAM:
        vec_push(&chosen->excluded_programs, value);
        return (*value && !strchr(value, '/')) ||
               error_wrong_call(err, "--exclude-program needs a file name without a folder, not '%s'", value);
    case RESUME_AFTER:
        if (!units_parse_time(value, &chosen->resume_after_ns, err))
            return false;
        chosen->resume_after_ns = MAX(chosen->resume_after_ns, 1);
        chosen->start_paused = true;
        return true;
    case CAPTURE_RANGE:
        chosen->capture_range = value;
        return *value || error_wrong_call(err, "--capture-range needs the name of a range");
    case CAPTURE_SKIP:
        return units_parse_count(value, "--capture-skip", 0, &chosen->capture_skip, err);
    case CAPTURE_COUNT:
        return units_parse_count(value, "--capture-count", 1, &chosen->capture_count, err);
    case INJECT:
    case FROM_INSIDE:
        chosen->way = id == INJECT ? ATTACH_INJECT : ATTACH_FROM_INSIDE;
        return true;
    case REMOTE_PLAIT:
        return error_wrong_call(err, "--remote-plait needs --ssh");
    case OPTION_PID:
    case OPTION_PROCESS:
        return true;
    case DOMAIN:
    case EXCLUDE_DOMAIN:
        vec_push(id == DOMAIN ? &chosen->domains : &chosen->excluded_domains, value);
        return true;
    case RANGE_FUNCTION:
        vec_push(&chosen->range_functions, value);
        return text_matches("?*:?*", value) ||
               error_wrong_call(
                   err, "--range-function needs MODULE:FUNCTION, as in app.views:checkout, not '%s'", value);
    default:
        *flags[id] = true;
        return true;
    }
}

static bool check_together(const struct record_options *chosen, struct error *err)
{
    if (chosen->no_children && chosen->wait_children)
        return error_wrong_call(err, "--no-children and --wait-children exclude each other");
    if ((chosen->capture_skip || chosen->capture_count) && !chosen->capture_range)
        return error_wrong_call(err, "--capture-skip and --capture-count need --capture-range");
    if (chosen->kill && !chosen->duration_ns && !chosen->capture_count)
        return error_wrong_call(err, "--kill needs --duration or --capture-count");
    if (chosen->duration_ns && chosen->resume_after_ns >= chosen->duration_ns)
        return error_wrong_call(err,
                                "--duration counts from the start, so it must be longer than --resume-after");
    return true;
}

// The agent is the library that plait loads into a program. Returns NULL if plait can do without.
static const char *feature_needing_agent(const struct record_options *chosen)
{
    if (chosen->memory_interval)
        return "the memory analysis";
    if (chosen->capture_range)
        return "--capture-range";
    return chosen->domains.count || chosen->excluded_domains.count ? "a choice of domains" : NULL;
}

static bool check_for_attaching(const struct record_options *chosen, const struct call *call,
                                struct error *err)
{
    if (call->operands.count)
        return error_wrong_call(err, "record takes a command or a running process, so '%s' is one too many",
                                call->operands.at[0]);
    if (chosen->kill || chosen->excluded_programs.count)
        return error_wrong_call(err, "%s is only for a program that plait starts",
                                chosen->kill ? "--kill" : "--exclude-program");
    if (chosen->range_functions.count)
        return error_wrong_call(err,
                                "--range-function is only for a program that plait starts, since it finds a "
                                "function as its module is imported");
    const char *feature = feature_needing_agent(chosen);
    if (feature && chosen->way == ATTACH_READ_ONLY)
        return error_wrong_call(err, "%s needs the agent in the process; add --inject", feature);
    return true;
}

static void options_fini(struct record_options *chosen)
{
    vec_fini(&chosen->search_dirs);
    vec_fini(&chosen->user_code);
    vec_fini(&chosen->domains);
    vec_fini(&chosen->excluded_domains);
    vec_fini(&chosen->range_functions);
    vec_fini(&chosen->excluded_programs);
}

// `app.py`, `app.pyz` and `-m module` stand for running Python on them.
static bool complete_command(const text_vec *operands, text_vec *words, struct error *err)
{
    char path[PATH_MAX];
    const char *first = operands->at[0], *search_path = getenv("PATH");
    bool is_script = path_script_suffix_length(first) > 0, is_here = access(first, F_OK) == 0;
    if (is_script && !is_here && !launch_search(first, search_path, path))
        return error_set(err, "cannot run %s: No such file or directory", first);
    if ((is_script && is_here) || text_starts_with(first, "-m")) {
        vec_push(words, launch_search("python", search_path, path) ? "python" : "python3");
        if (!launch_search(words->at[0], search_path, path))
            return error_set(err, "cannot run %s: there is no python or python3 in PATH", first);
    }
    vec_each (word, operands)
        vec_push(words, *word);
    vec_push(words, NULL); // for exec; it does not count as a word
    words->count--;
    return true;
}

// The program has ended, and its exit status stands whatever goes wrong here.
static void print_summary(const char *path)
{
    struct error err = {0};
    SCOPED(reading_fini) struct reading reading = {0};
    SCOPED(drop_vec) buffer out = {0};
    struct report report = {.view = &summary_view, .selection = &reading.selection, .limit = LIMIT_DEFAULT};
    destination_fit(STDERR_FILENO, &report);
    bool is_in_job = launch_is_one_of_many(environ); // whose ranks share a terminal
    buffer_add_text(&out, is_in_job ? "plait: wrote " : "\nplait: wrote ");
    text_add_printable(&out, path);
    if (is_in_job && launch_rank(environ) == 0)
        buffer_add_text(&out, "; `plait merge` joins the ranks' results");
    buffer_add_text(&out, is_in_job ? "\n" : "\n\n");
    if (!is_in_job &&
        (!reading_open(&reading, path, &err) || !report_write(report, &formats[0], &out, &err))) {
        text_add_printable(&out, err.message);
        buffer_add_text(&out, "\n");
    }
    if (!destination_write_fd(STDERR_FILENO, &out, &err))
        return;
}

static void print_path(const char *path)
{
    SCOPED(drop_memory) char *whole = realpath(path, NULL);
    fputs(whole ? whole : path, stdout);
}

// Records a running process. ATTACH_FROM_INSIDE is for plait.record(), where the program itself has started
// plait, and reads the result's path from stdout.
static bool attach(struct record_options *chosen, const struct call *call, struct error *err)
{
    SCOPED(drop_memory) char *name = NULL;
    if (!check_for_attaching(chosen, call, err) ||
        !target_find(call, chosen->way != ATTACH_FROM_INSIDE, &chosen->pid, &name, err))
        return false;
    chosen->name = name;
    if (chosen->way == ATTACH_FROM_INSIDE) {
        chosen->on_written = print_path;
        if (fork() > 0) // a program that waits for all its children must not wait for this one
            _exit(EXIT_SUCCESS);
    }
    if (!chosen->interval_ns)
        chosen->interval_ns =
            chosen->way == ATTACH_FROM_INSIDE ? USUAL_INTERVAL_NS : TARGET_USUAL_INTERVAL_NS;
    return attachment_record(chosen, NULL, err);
}

// The other host checks the options, since paths and pids are its own.
static int record_by_ssh(const struct call *call, struct error *err)
{
    struct remote remote = {.executable = "plait", .command = &call->operands};
    struct record_options local = {0};
    vec_each (given, &call->options) {
        int id = given->option->id;
        local.keep_secrets |= id == KEEP_SECRETS;
        if (id == SSH) {
            remote.target = given->value;
        } else if (id == REMOTE_PLAIT) {
            remote.executable = given->value;
        } else if (id != OUTPUT && id != FORCE && id != QUIET) {
            vec_push(&remote.options, given->option->name);
            if (given->option->value)
                vec_push(&remote.options, given->value);
        } else if (!apply(&local, id, given->value, err)) {
            break;
        }
    }
    SCOPED(drop_memory) char *name = output_name_after(&call->operands);
    local.name = *name == '-' ? "python" : name;
    local.on_written = local.quiet ? NULL : print_summary;
    struct record_outcome outcome = {.failure_status = RECORD_FAILED};
    bool recorded = !*err->message && remote_record(&remote, &local, &outcome, err);
    vec_fini(&remote.options);
    if (recorded)
        relay_exit_like(outcome.wait_status);
    return outcome.failure_status;
}

// In a distributed job the program's own status stands. The launcher would end all ranks if this one failed,
// while another may still be writing the job's output.
static int status_after_failure(const struct record_outcome *outcome, struct error *err)
{
    if (!outcome->has_run)
        return outcome->failure_status;
    int status = WIFSIGNALED(outcome->wait_status) ? 128 + WTERMSIG(outcome->wait_status)
                                                   : WEXITSTATUS(outcome->wait_status);
    SCOPED(drop_memory) char *cause = alloc_text(err->message);
    error_set(err, "%s; the program ended with status %d", cause, status);
    return launch_is_one_of_many(environ) ? status : outcome->failure_status;
}

// -a comes first, since other options depend on it.
static bool apply_all(const struct call *call, struct record_options *chosen, struct error *err)
{
    bool names_analyses = false;
    vec_each (given, &call->options) {
        if (given->option->id != ANALYSIS)
            continue;
        names_analyses = true;
        if (!apply(chosen, ANALYSIS, given->value, err))
            return false;
    }
    if (!names_analyses)
        chosen->records_waits = true;
    vec_each (given, &call->options)
        if (given->option->id != ANALYSIS && !apply(chosen, given->option->id, given->value, err))
            return false;
    return check_together(chosen, err);
}

static bool check_for_launching(const struct record_options *chosen, const struct call *call,
                                struct error *err)
{
    if (chosen->way != ATTACH_READ_ONLY)
        return error_wrong_call(err, "--inject needs --pid or --process");
    if (!call->operands.count)
        return error_wrong_call(err, "record needs a command to run, as in `plait record train.py`");
    return true;
}

int record_command_run(const struct call *call, const struct record_ending *ending, struct error *err)
{
    alloc_set_failure_status(RECORD_FAILED);
    vec_each (given, &call->options)
        if (given->option->id == SSH)
            return record_by_ssh(call, err);
    SCOPED(options_fini) struct record_options chosen = {0};
    if (!apply_all(call, &chosen, err))
        return RECORD_FAILED;
    if (ending)
        chosen.on_written = ending->on_written;
    else if (!chosen.quiet)
        chosen.on_written = print_summary;
    if (target_is_given(call))
        return attach(&chosen, call, err) ? EXIT_SUCCESS : RECORD_FAILED;
    if (!check_for_launching(&chosen, call, err))
        return RECORD_FAILED;
    SCOPED(drop_vec) text_vec words = {0};
    if (!complete_command(&call->operands, &words, err))
        return RECORD_NOT_FOUND;
    SCOPED(drop_memory) char *name = output_name_after(&words);
    chosen.command = (char **)words.at;
    chosen.name = name;
    if (!chosen.interval_ns)
        chosen.interval_ns = USUAL_INTERVAL_NS;
    struct record_outcome outcome;
    if (!record(&chosen, &outcome, err))
        return status_after_failure(&outcome, err);
    if (ending && ending->keeps_own_status)
        return EXIT_SUCCESS;
    relay_exit_like(outcome.wait_status);
}

static int run(const struct call *call, struct error *err)
{
    return record_command_run(call, NULL, err);
}

const struct command record_command = {
    .name = "record",
    .usage = " [OPTIONS] [--] COMMAND...\n       plait record [OPTIONS] --pid PID | --process NAME",
    .summary = "Profile a command or a running process, with its children",
    .description = "Runs a command, samples all its threads and child processes, and writes one\n"
                   "result file. A script or `-m module` in place of a command runs `python`. The\n"
                   "program's input, output, signals and exit status stay its own.\n\n"
                   "With --pid or --process it records a running process until that ends, --duration\n"
                   "is over or Ctrl-C comes. It only reads the process, unless --inject is given.",
    .examples = "  plait record train.py --epochs 3\n"
                "  plait record -m pytest tests/\n"
                "  plait record -a all serve.py\n"
                "  plait record --process gunicorn --duration 30s\n"
                "  plait record --ssh gpu7:runs/a train.py\n"
                "  plait record --pid 4242 --inject -a all\n"
                "  plait record --capture-range step --capture-skip 10 --capture-count 5 train.py\n"
                "  plait record --range-function shop.views:checkout --duration 1m -m shop\n"
                "  plait record -o run.plait --interval 1ms -- .venv/bin/python serve.py\n",
    .options = (const struct option *const[]){target_options, options, NULL},
    .runs_a_program = true,
    .run = run,
};
