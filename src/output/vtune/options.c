#include "output/vtune/options.h"

#include <stdarg.h>

#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/text.h"

#define NOTHING_TO_FINALIZE "a result is whole as soon as the collection ends"
#define ONE_MACHINE "plait records on the machine that it runs on"

const struct vtune_option vtune_options[] = {
    {"collect", "c", "TYPE", "Record: hotspots, threading or memory-consumption", VT_COLLECT},
    {"report", "R", "NAME", "Print summary, hotspots, top-down, callstacks, gprof-cc or timeline", VT_REPORT},
    {"command", "C", "ACTION", "Tell a collection to pause, resume, stop, detach, mark or give its status",
     VT_COMMAND},
    {"finalize", "I", NULL, "Only checks the result, since " NOTHING_TO_FINALIZE, VT_FINALIZE},
    {"help", "h", NULL, "Print this; or more, with `collect TYPE` or `report NAME`", VT_HELP},
    {"version", "V", NULL, "Print plait's version", VT_VERSION},
    {"result-dir", "r", "DIR", "By default r@@@{at}: a counter, and hs, tr or mc. Two give a difference",
     VT_RESULT_DIR},
    {"user-data-dir", NULL, "DIR", "Where result directories are", VT_USER_DATA_DIR},
    {"quiet", "q", NULL, "Print no notes, and no summary after a collection", VT_QUIET},
    {"search-dir", NULL, "DIR", "Also look there for debug files and sources", VT_SEARCH_DIR},
    {"source-search-dir", NULL, "DIR", "The same", VT_SEARCH_DIR},
    {"mrte-mode", NULL, "MODE", "auto or mixed; native for no Python frames; managed for only those",
     VT_MRTE_MODE},
    {"call-stack-mode", NULL, "MODE", "all, user-only or user-plus-one", VT_CALL_STACK_MODE},
    {"inline-mode", NULL, "MODE", "on, or off to fold inlined functions into their callers", VT_INLINE_MODE},
    {"knob", "k", "NAME=VALUE", "A setting of the analysis", VT_KNOB},
    {"app-working-dir", NULL, "DIR", "Run the program there", VT_APP_WORKING_DIR},
    {"target-pid", NULL, "PID", "Attach to that process", VT_TARGET_PID},
    {"target-process", NULL, "NAME", "Attach to the process with that name", VT_TARGET_PROCESS},
    {"duration", "d", "SECONDS", "End the collection then, and a program that it started; or unlimited",
     VT_DURATION},
    {"start-paused", NULL, NULL, "Record nothing until resumed", VT_START_PAUSED},
    {"resume-after", NULL, "SECONDS", "Start paused, and resume then", VT_RESUME_AFTER},
    {"follow-child", NULL, NULL, "On by default; -no-follow-child records the first process only",
     VT_FOLLOW_CHILD},
    {"strategy", NULL, "LIST", "NAME:notrace:notrace leaves a program out, and :trace:notrace all children",
     VT_STRATEGY},
    {"data-limit", NULL, "MB", "End the collection at that size; 0 for no limit", VT_DATA_LIMIT},
    {"ring-buffer", NULL, "SECONDS", "Keep only the newest data", VT_RING_BUFFER},
    {"return-app-exitcode", NULL, NULL, "Exit with the program's status", VT_RETURN_APP_EXITCODE},
    {"target-duration-type", NULL, "TYPE",
     "veryshort, short, medium or long: samples 4, 10, 20 or 100 ms apart", VT_DURATION_TYPE},
    {"summary", NULL, NULL, "On by default; -no-summary prints none after a collection", VT_SUMMARY},
    {"keep-secrets", NULL, NULL, "Do not mask passwords and tokens in the result", VT_KEEP_SECRETS},
    {"group-by", NULL, "LIST", "Sum by these; ? lists them", VT_GROUP_BY},
    {"filter", NULL, "KEY=VALUE", "Keep what matches, or with != drop it; ? lists the keys", VT_FILTER},
    {"time-filter", NULL, "FROM:TO", "Seconds from the start", VT_TIME_FILTER},
    {"column", NULL, "LIST", "Show the columns whose titles contain one of these; ? lists them", VT_COLUMN},
    {"columns", NULL, "LIST", "The same", VT_COLUMN},
    {"sort-desc", "S", "LIST", "Order by these columns, downwards", VT_SORT_DESC},
    {"sort-asc", "s", "LIST", "The same, upwards", VT_SORT_ASC},
    {"limit", NULL, "N", "Show the first N rows", VT_LIMIT},
    {"cumulative-threshold-percent", NULL, "P", "Show the hottest rows, until they cover that much",
     VT_THRESHOLD},
    {"format", NULL, "FORMAT", "text or csv", VT_FORMAT},
    {"report-output", NULL, "FILE", "Write there, not to stdout", VT_REPORT_OUTPUT},
    {"csv-delimiter", NULL, "TEXT", "tab (the default), comma, semicolon, colon, or any text",
     VT_CSV_DELIMITER},
    {"source-object", NULL, "KEY=VALUE", "Show the lines of a function, source-file or module",
     VT_SOURCE_OBJECT},
    {"report-knob", NULL, "NAME=VALUE", "A setting of the report", VT_REPORT_KNOB},

    {"verbose", "v", NULL, "plait has no more to say", VT_IGNORED},
    {"finalization-mode", NULL, "MODE", NOTHING_TO_FINALIZE, VT_IGNORED},
    {"auto-finalize", NULL, NULL, NOTHING_TO_FINALIZE, VT_IGNORED},
    {"discard-raw-data", NULL, NULL, "a result holds no raw data", VT_IGNORED},
    {"run-pass-thru", NULL, "TEXT", "plait needs no help with signal stacks", VT_IGNORED},
    {"trace-mpi", NULL, NULL, "a process's rank is always read from its environment", VT_IGNORED},
    {"allow-multiple-runs", NULL, NULL, "one run is enough", VT_IGNORED},
    {"cpu-mask", NULL, "CPUS", "plait samples threads, on whichever CPU they run", VT_IGNORED},
    {"show-as", NULL, "UNIT", "it is for hardware events", VT_IGNORED},
    {"report-width", NULL, "N", "lines are never cut", VT_IGNORED},
    {"loop-mode", NULL, "MODE", "loops are not frames; see `plait report vectors`", VT_IGNORED},
    {"log-to", NULL, "FILE", "plait's words go to stderr", VT_IGNORED},
    {"target-install-dir", NULL, "DIR", ONE_MACHINE, VT_IGNORED},
    {"target-tmp-dir", NULL, "DIR", ONE_MACHINE, VT_IGNORED},

    {"collect-with", NULL, "COLLECTOR", "plait has no hardware events or custom collectors; use -collect",
     VT_REFUSED},
    {"custom-collector", NULL, "COMMAND", "plait runs no other collectors", VT_REFUSED},
    {"analyze-system", NULL, NULL, "plait records a program and its children, not the whole system",
     VT_REFUSED},
    {"target-system", NULL, "HOST", ONE_MACHINE, VT_REFUSED},
    {"import", NULL, "FILE", "plait reads only its own results", VT_REFUSED},
    {"archive", NULL, NULL, "a result already holds its sources and names", VT_REFUSED},
};
const size_t vtune_option_count = COUNT_OF(vtune_options);

// Finds an option by its name, its alias or a start of its name. NULL if there is none, or if there are
// several, in which case `err` says so.
static const struct vtune_option *find_option(const char *name, struct error *err)
{
    const struct vtune_option *first = NULL, *other = NULL; // of those that begin with `name`
    for (size_t i = 0; i < vtune_option_count; i++) {
        const struct vtune_option *option = &vtune_options[i];
        if (strcmp(option->name, name) == 0 || (option->alias && strcmp(option->alias, name) == 0))
            return option;
        if (!*name || !text_starts_with(option->name, name))
            continue;
        bool is_synonym = first && first->id == option->id && first->id < VT_IGNORED;
        if (!first)
            first = option;
        else if (!is_synonym)
            other = option;
    }
    if (!other)
        return first;
    error_wrong_call(err, "-%s could be -%s or -%s", name, first->name, other->name);
    return NULL;
}

static bool refuse_unknown(const char *name, struct error *err)
{
    const char *nearest = choice_nearest(CHOICES(vtune_options, vtune_option_count), name);
    if (nearest && strlen(name) > 2)
        return error_wrong_call(err, "unknown option '-%s'; did you mean '-%s'?", name, nearest);
    return error_wrong_call(
        err, "unknown option '-%s'; see `plait --help`, or for VTune's options `plait -help`", name);
}

// Advances `*arguments` if the option's value is the next word.
static bool take_option(char *const **arguments, struct vtune_given *out, struct error *err)
{
    const char *word = **arguments;
    word += word[1] == '-' ? 2 : 1;
    SCOPED(drop_memory) char *name = alloc_copy(word, strcspn(word, "="));
    bool is_negated = text_starts_with(name, "no-");
    const struct vtune_option *option = find_option(name + (is_negated ? strlen("no-") : 0), err);
    if (!option || (is_negated && option->value))
        return !*err->message && refuse_unknown(name, err);
    const char *value = word[strlen(name)] ? word + strlen(name) + 1 : NULL;
    if (option->value && !value) { // then it is the next word
        ++*arguments;
        value = **arguments;
    }
    if (option->value && !value)
        return error_wrong_call(err, "-%s needs a value: -%s %s", option->name, option->name, option->value);
    if (!option->value && value && strcmp(value, "true") != 0 && strcmp(value, "false") != 0)
        return error_wrong_call(err, "-%s takes no value", option->name);
    if (!option->value) { // a switch
        bool is_off = is_negated != (value && strcmp(value, "false") == 0);
        value = is_off ? NULL : option->name;
    }
    *out = (struct vtune_given){option, value};
    return option->id != VT_REFUSED || !out->value ||
           error_wrong_call(err, "-%s is not supported: %s", option->name, option->help);
}

bool vtune_parse(char *const *arguments, struct vtune_call *out, struct error *err)
{
    bool options_ended = false;
    for (struct vtune_given given; *arguments; arguments++) {
        if (options_ended || **arguments != '-' || !(*arguments)[1]) {
            vec_push(&out->operands, *arguments);
            options_ended = true;
        } else if (strcmp(*arguments, "--") == 0) {
            options_ended = true;
        } else if (!take_option(&arguments, &given, err)) {
            return false;
        } else if (given.option->id > VT_VERSION) { // it is no action
            vec_push(&out->options, given);
        } else if (out->action.option && out->action.option->id != VT_HELP && given.option->id != VT_HELP) {
            return error_wrong_call(err, "-%s and -%s need a call each", out->action.option->name,
                                    given.option->name);
        } else if (!out->action.option || given.option->id == VT_HELP) {
            out->action = given;
        }
    }
    return true;
}

void vtune_call_fini(struct vtune_call *call)
{
    vec_fini(&call->options);
    vec_fini(&call->operands);
}

const char *vtune_value(const struct vtune_call *call, enum vtune_option_id id, const char *otherwise)
{
    vec_each (given, &call->options)
        if (given->option->id == id)
            otherwise = given->value;
    return otherwise;
}

const char *vtune_knob(const struct vtune_call *call, enum vtune_option_id id, const char *name,
                       const char *otherwise)
{
    vec_each (given, &call->options)
        if (given->option->id == id && text_starts_with(given->value, name) &&
            given->value[strlen(name)] == '=')
            otherwise = given->value + strlen(name) + 1;
    return otherwise;
}

void vtune_list(const struct vtune_call *call, enum vtune_option_id id, struct interner *texts, text_vec *out)
{
    vec_each (given, &call->options) {
        if (given->option->id != id)
            continue;
        for (const char *word = given->value; *word;) {
            word += strspn(word, " ");
            size_t length = strcspn(word, ",");
            if (length)
                vec_push(out, interned_at(texts, intern(texts, word, length, NULL)).bytes);
            word += length;
            if (*word == ',')
                word++;
        }
    }
}

bool vtune_number(const char *text, const char *what, double *out, struct error *err)
{
    char *end;
    *out = strtod(text, &end);
    return (end > text && !*end && *out >= 0 && *out < 1e9) ||
           error_wrong_call(err, "%s needs a number that is not negative, not '%s'", what, text);
}

void vtune_say(const struct vtune_call *call, const char *format, ...)
{
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    SCOPED(drop_vec) buffer line = {0};
    text_add_printable(&line, message);
    if (!vtune_value(call, VT_QUIET, NULL))
        fprintf(stderr, "plait: %s\n", line.at);
}
