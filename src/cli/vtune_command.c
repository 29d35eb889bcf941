// VTune's command line, such as `plait -collect hotspots`. Each action is carried out by plait's own code. A
// vtune_call is the parsed command line, and VT_ names its options. As in VTune, each result has a directory
// ("folder"), with a file for each rank of a distributed job.
#include <fcntl.h>

#include "cli/destination.h"
#include "cli/reading.h"
#include "cli/record_command.h"
#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/preload/rank.h"
#include "output/vtune/folders.h"
#include "output/vtune/reports.h"
#include "output/vtune/translation.h"
#include "record/launch/recorder.h"
#include "store/file/scratch.h"
#include "store/merge/merge.h"

// What print_summary needs. `plait record` closes stdout before the summary is due, and passes its callback
// no context pointer.
static struct {
    const struct vtune_call *call;
    int fd;
} summary;

static void print_summary(const char *path)
{
    struct error err = {0};
    SCOPED(drop_vec) buffer out = {0};
    if (!vtune_report_write(summary.call, "summary", &(text_vec){&path, 1, 1}, &out, &err) ||
        !destination_write_fd(summary.fd, &out, &err))
        vtune_say(summary.call, "%s", err.message);
}

// Appends the program's command to `words`, and changes to -app-working-dir. A relative path to the program
// is made absolute first.
static bool move_to_working_dir(const struct vtune_call *call, struct interner *texts, text_vec *words,
                                struct error *err)
{
    const char *folder = vtune_value(call, VT_APP_WORKING_DIR, NULL);
    SCOPED(drop_memory) char *here = getcwd(NULL, 0);
    vec_each (word, &call->operands) {
        bool is_here = folder && here && word == call->operands.at && **word != '/' && strchr(*word, '/') &&
                       access(*word, X_OK) == 0;
        SCOPED(drop_memory)
        char *whole = alloc_printf("%s%s%s", is_here ? here : "", is_here ? "/" : "", *word);
        vec_push(words, intern_text(texts, whole));
    }
    if (folder && chdir(folder) != 0)
        return error_from_errno(err, "cannot run the program in %s", folder);
    SCOPED(drop_memory) char *there = folder && getenv("PWD") ? getcwd(NULL, 0) : NULL;
    if (there)
        setenv("PWD", there, true);
    return true;
}

static int record_into(const char *folder, const struct vtune_call *call, struct interner *texts,
                       text_vec *words, struct error *err)
{
    SCOPED(drop_memory)
    char *output = alloc_printf("--output=%s/%s%s.plait", folder, text_file_name(folder),
                                launch_is_one_of_many(environ) ? "-rank{rank}" : "");
    SCOPED(call_fini) struct call own = {0};
    vec_push(words, output);
    vec_push(words, "--");
    if (!vtune_folder_save_defaults(folder, call, err) || !move_to_working_dir(call, texts, words, err))
        return RECORD_FAILED;
    vec_push(words, NULL);
    if (!call_parse(&record_command, (char **)words->at, &own, err))
        return RECORD_FAILED;
    SCOPED(drop_vec) buffer shown = {0};
    buffer_add_shell_word(&shown, folder);
    vtune_say(call, "collecting. To stop, press Ctrl-C or run: plait -r %s -command stop", shown.at);
    bool has_summary = vtune_value(call, VT_SUMMARY, "on") && !vtune_value(call, VT_QUIET, NULL) &&
                       launch_rank(environ) <= 0;
    summary.call = call;
    summary.fd = has_summary ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    struct record_ending ending = {has_summary ? print_summary : NULL,
                                   !vtune_value(call, VT_RETURN_APP_EXITCODE, NULL)};
    return record_command_run(&own, &ending, err);
}

static int collect(const struct vtune_call *call, struct error *err)
{
    const struct vtune_analysis *analysis = NULL;
    SCOPED(interner_fini) struct interner texts = {0};
    SCOPED(drop_vec) text_vec words = {0};
    SCOPED(drop_memory) char *folder = NULL;
    if (!vtune_find_analysis(call->action.value, &analysis, err) ||
        !vtune_translate_query(call, &(struct query){0}, err) ||
        !vtune_translate_collection(call, analysis, &texts, &words, err))
        return RECORD_FAILED;
    if (!call->operands.count &&
        !vtune_value(call, VT_TARGET_PID, vtune_value(call, VT_TARGET_PROCESS, NULL))) {
        error_wrong_call(err, "-collect needs a program to run, -target-pid or -target-process");
        return RECORD_FAILED;
    }
    if (!vtune_folder_make(call, analysis->code, &folder, err))
        return RECORD_FAILED;
    int status = record_into(folder, call, &texts, &words, err);
    vtune_folder_remove_unused(folder);
    return status;
}

struct results {
    text_vec paths;
    struct interner texts;
    buffer defaults;    // the text of the saved options, which the call borrows
    VEC(char *) merged; // temporary results, each of all the ranks in a directory
};

static void results_fini(struct results *results)
{
    vec_fini(&results->paths);
    interner_fini(&results->texts);
    vec_fini(&results->defaults);
    vec_each (path, &results->merged)
        drop_scratch(path);
    vec_fini(&results->merged);
}

// A report is of all the ranks in a directory together, and a command goes to each.
static bool add_folder(const struct vtune_call *call, const char *folder, struct results *out,
                       struct error *err)
{
    SCOPED(drop_vec) text_vec paths = {0};
    reading_list(folder, &out->texts, &paths);
    if (paths.count == 1 || call->action.option->id == VT_COMMAND) {
        vec_each (path, &paths)
            vec_push(&out->paths, *path);
        return true;
    }
    char *merged;
    if (!scratch_make(&merged, err))
        return false;
    vec_push(&out->merged, merged);
    vec_push(&out->paths, merged);
    return merge(&paths, (struct merge_options){.output = merged, .keeps_secrets = true}, err);
}

// Finds the results that -r names. `call` gains the default options that the first result was collected with.
static bool find_results(struct vtune_call *call, struct results *out, struct error *err)
{
    SCOPED(drop_vec) text_vec patterns = {0};
    vec_each (given, &call->options)
        if (given->option->id == VT_RESULT_DIR)
            vec_push(&patterns, given->value);
    if (call->operands.count)
        return error_wrong_call(err, "-%s takes its result as -r DIR, so '%s' is one word too many",
                                call->action.option->name, call->operands.at[0]);
    for (size_t i = 0; i < MAX(patterns.count, 1); i++) {
        SCOPED(drop_memory) char *folder = NULL;
        if (!vtune_folder_find(call, patterns.count ? patterns.at[i] : NULL, &folder, err) ||
            !add_folder(call, folder, out, err))
            return false;
        if (i == 0)
            vtune_folder_load_defaults(folder, &out->defaults, call);
    }
    return true;
}

static bool report(const struct vtune_call *call, const text_vec *paths, struct error *err)
{
    SCOPED(drop_vec) buffer out = {0};
    bool finalizes = call->action.option->id == VT_FINALIZE;
    if (!vtune_report_write(call, finalizes ? "summary" : call->action.value, paths, &out, err))
        return false;
    if (finalizes)
        vtune_say(call, "%s needs no finalizing", paths->at[0]);
    return finalizes || destination_write(vtune_value(call, VT_REPORT_OUTPUT, NULL), &out, err);
}

static int command(const struct vtune_call *call, const char *path, struct error *err)
{
    static const struct {
        const char *name, *action, *option;
    } actions[] = {{"pause", "pause", NULL},     {"resume", "resume", NULL}, {"stop", "stop", "--kill"},
                   {"cancel", "stop", "--kill"}, {"detach", "stop", NULL},   {"status", "status", NULL},
                   {"mark", "mark", NULL}};
    size_t index;
    if (!choice_find(CHOICES(actions, COUNT_OF(actions)), "command", call->action.value, &index, err))
        return EXIT_WRONG_CALL;
    const char *words[] = {actions[index].option, "--", actions[index].action, path, NULL};
    SCOPED(call_fini) struct call own = {0};
    char **given = (char **)(actions[index].option ? words : words + 1);
    if (!call_parse(&control_command, given, &own, err))
        return EXIT_WRONG_CALL;
    return control_command.run(&own, err);
}

static bool print_help(const text_vec *topic, struct error *err)
{
    const struct vtune_analysis *analysis = NULL;
    const char *line = NULL;
    if (topic->count == 2 && strcmp(topic->at[0], "collect") == 0) {
        if (!vtune_find_analysis(topic->at[1], &analysis, err))
            return false;
        printf("%s runs `plait record -a %s`.\n\nKnobs:\n%s", analysis->name, analysis->analyses,
               analysis->knobs);
    } else if (topic->count == 2 && strcmp(topic->at[0], "report") == 0) {
        if (!vtune_report_describe(topic->at[1], &line, err))
            return false;
        puts(line);
    } else {
        puts("Usage: plait -collect TYPE [OPTIONS] [--] COMMAND...\n       plait -report NAME [OPTIONS]\n"
             "       plait -command ACTION [-r DIR]\n\nplait takes VTune's command line. `plait --help` has "
             "its own.\n\nOptions:");
        for (const struct vtune_option *option = vtune_options; option->id < VT_IGNORED; option++) {
            SCOPED(drop_memory)
            char *term =
                alloc_printf("%s%s%s-%s %s", option->alias ? "-" : "", option->alias ? option->alias : "",
                             option->alias ? ", " : "", option->name, option->value ? option->value : "");
            command_print_row(term, option->help);
        }
    }
    return true;
}

static void note_what_is_ignored(const struct vtune_call *call)
{
    enum vtune_option_id action = call->action.option->id;
    vec_each (given, &call->options) {
        enum vtune_option_id id = given->option->id;
        bool is_for_collecting = id == VT_SEARCH_DIR || (id >= VT_KNOB && id < VT_GROUP_BY);
        bool is_for_reports = id >= VT_GROUP_BY && id < VT_IGNORED && id != VT_FORMAT &&
                              id != VT_CSV_DELIMITER && id != VT_REPORT_KNOB;
        const char *reason = NULL;
        if (id == VT_IGNORED)
            reason = given->option->help;
        else if (is_for_collecting && action != VT_COLLECT)
            reason = "it is for -collect";
        else if (is_for_reports && action != VT_REPORT)
            reason = "it is for -report";
        if (reason)
            vtune_say(call, "note: -%s has no effect: %s", given->option->name, reason);
    }
    const char *runtime = vtune_value(call, VT_MRTE_MODE, "mixed");
    if (vtune_value(call, VT_CALL_STACK_MODE, NULL) &&
        (strcmp(runtime, "native") == 0 || strcmp(runtime, "managed") == 0))
        vtune_say(call, "note: -call-stack-mode has no effect: -mrte-mode %s chooses the frames", runtime);
}

int vtune_run(char **arguments, struct error *err)
{
    SCOPED(vtune_call_fini) struct vtune_call call = {0};
    if (!vtune_parse(arguments, &call, err))
        return call.action.option && call.action.option->id == VT_COLLECT ? RECORD_FAILED : EXIT_WRONG_CALL;
    if (!call.action.option) {
        error_wrong_call(
            err, "name a command first, as in `plait record`, or VTune's -collect, -report or -command");
        return EXIT_WRONG_CALL;
    }
    enum vtune_option_id action = call.action.option->id;
    if (action == VT_VERSION)
        return puts("plait " PLAIT_VERSION) < 0;
    if (action == VT_HELP)
        return print_help(&call.operands, err) ? EXIT_SUCCESS : EXIT_WRONG_CALL;
    note_what_is_ignored(&call);
    if (action == VT_COLLECT)
        return collect(&call, err);
    SCOPED(results_fini) struct results results = {0};
    if (!find_results(&call, &results, err))
        return command_failure(err);
    if (action == VT_COMMAND) {
        int status = EXIT_SUCCESS;
        vec_each (path, &results.paths) {
            int its_status = command(&call, *path, err);
            status = MAX(status, its_status);
        }
        return status;
    }
    return report(&call, &results.paths, err) ? EXIT_SUCCESS : command_failure(err);
}
