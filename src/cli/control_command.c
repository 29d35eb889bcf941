// `plait control`: sends one request, such as pause, to a recording that is running. The recording is named
// by its result, the file that it is writing.
#include <inttypes.h>

#include "cli/command.h"
#include "cli/reading.h"
#include "common/base/choice.h"
#include "common/base/clock.h"
#include "common/base/json_writer.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "record/session/control.h"
#include "store/file/database.h"
#include "store/write/snapshot.h"

enum { OUTPUT, FORCE, MESSAGE, FORMAT, KILL };

static const struct option options[] = {
    {"--output", "-o", "FILE", "Where snapshot saves", OUTPUT},
    {"--force", NULL, NULL, "Replace FILE if it exists", FORCE},
    {"--message", NULL, "TEXT", "The name of a mark; it may also follow RESULT", MESSAGE},
    {"--format", NULL, "FORMAT", "For status: text (the default) or json", FORMAT},
    {"--kill", NULL, NULL, "With stop: also end the program, if plait started it", KILL},
    {0},
};

static const struct {
    const char *name, *summary;
} actions[CONTROL_ACTION_COUNT] = {
    [CONTROL_PAUSE] = {"pause", "record nothing until resumed"},
    [CONTROL_RESUME] = {"resume", "record again"},
    [CONTROL_STOP] = {"stop", "finish the result, and leave the program running"},
    [CONTROL_STATUS] = {"status", "say whether it is recording"},
    [CONTROL_MARK] = {"mark", "put a mark into the result, in the domain plait"},
    [CONTROL_SNAPSHOT] = {"snapshot", "save what there is so far to -o FILE"},
};

static struct menu menu(void)
{
    return MENU("Actions", NULL, actions, COUNT_OF(actions));
}

enum { AS_TEXT, AS_JSON };

struct settings {
    size_t action, format;
    const char *path, *output, *message;
    bool force, kill;
};

static bool parse(const struct call *call, struct settings *settings, struct error *err)
{
    static const char *const format_names[] = {[AS_TEXT] = "text", [AS_JSON] = "json"};
    if (!call->operands.count)
        return error_wrong_call(err, "control needs an action, as in `plait control pause`");
    if (!choice_find(CHOICES(actions, COUNT_OF(actions)), "action", call->operands.at[0], &settings->action,
                     err))
        return false;
    size_t most = settings->action == CONTROL_MARK ? 3 : 2;
    if (call->operands.count > most)
        return error_wrong_call(err, "control takes an action and one result, so '%s' is one word too many",
                                call->operands.at[most]);
    settings->path = call->operands.count > 1 ? call->operands.at[1] : NULL;
    settings->message = call->operands.count > 2 ? call->operands.at[2] : "mark";
    static const enum control_action meant_for[] = {[OUTPUT] = CONTROL_SNAPSHOT,
                                                    [FORCE] = CONTROL_SNAPSHOT,
                                                    [MESSAGE] = CONTROL_MARK,
                                                    [FORMAT] = CONTROL_STATUS,
                                                    [KILL] = CONTROL_STOP};
    vec_each (given, &call->options) {
        int id = given->option->id;
        if (meant_for[id] != settings->action)
            return error_wrong_call(err, "%s is for `plait control %s` only", given->option->name,
                                    actions[meant_for[id]].name);
        if (id == FORMAT && !choice_find(CHOICES(format_names, COUNT_OF(format_names)), "format",
                                         given->value, &settings->format, err))
            return false;
        if (id == OUTPUT)
            settings->output = given->value;
        if (id == MESSAGE)
            settings->message = given->value;
        settings->force |= id == FORCE;
        settings->kill |= id == KILL;
    }
    const size_t longest_message = sizeof((struct control_request){0}.text) - 1;
    if (strlen(settings->message) > longest_message)
        return error_wrong_call(err, "a mark's message may have %zu bytes", longest_message);
    return settings->action != CONTROL_SNAPSHOT || settings->output ||
           error_wrong_call(err, "snapshot needs -o FILE");
}

static void print_status_as_json(const char *state, const struct control_answer *answer)
{
    SCOPED(drop_vec) buffer text = {0};
    struct json json = {.out = &text};
    json_begin_object(&json);
    json_integer(json_key(&json, "schema"), 1);
    json_string(json_key(&json, "state"), state);
    json_integer(json_key(&json, "pid"), answer->pid);
    json_double(json_key(&json, "elapsed_s"), (double)answer->elapsed_ns / 1e9);
    json_integer(json_key(&json, "processes"), answer->processes);
    json_end(&json);
    puts(buffer_text(&text));
}

static void print_status(const char *path, const struct control_answer *answer, bool as_json)
{
    static const char *const states[CONTROL_STATE_COUNT] = {"recording", "paused", "waiting", "stopped"};
    SCOPED(drop_vec) buffer name = {0};
    text_add_printable(&name, path);
    if (as_json)
        print_status_as_json(states[answer->state], answer);
    else
        printf("%s: %s%s, %s after the start; pid %d, %" PRId64 " process%s\n", name.at,
               states[answer->state], answer->state == CONTROL_WAITING ? " outside its capture range" : "",
               units_format_time((double)answer->elapsed_ns / 1e9).text, answer->pid, answer->processes,
               answer->processes == 1 ? "" : "es");
}

static bool control(const struct call *call, struct error *err)
{
    struct settings settings = {0};
    SCOPED(drop_memory) char *path = NULL;
    if (!parse(call, &settings, err) || !reading_find(settings.path, &path, err))
        return false;
    struct control_request request = {.action = (uint32_t)settings.action, .kills = settings.kill};
    struct control_answer answer;
    snprintf(request.text, sizeof request.text, "%s", settings.message);
    if (!control_ask_about(path, &request, &answer, err))
        return error_prefix(err, "cannot control %s", path);
    if (settings.action == CONTROL_STATUS)
        print_status(path, &answer, settings.format == AS_JSON);
    else if (answer.state == CONTROL_STOPPED && settings.action != CONTROL_STOP &&
             settings.action != CONTROL_SNAPSHOT)
        return error_set(err, "cannot control %s: its recording has ended", path);
    return settings.action != CONTROL_SNAPSHOT || snapshot_save(path, settings.output, settings.force, err);
}

static int run(const struct call *call, struct error *err)
{
    return control(call, err) ? EXIT_SUCCESS : command_failure(err);
}

const struct command control_command = {
    .name = "control",
    .usage = " ACTION [RESULT] [OPTIONS]",
    .summary = "Talk to a recording that is running",
    .description = "Talks to the recording that is writing a result, by default the newest here.\n"
                   "Only the user who started it can, and on the same machine.",
    .examples = "  plait control pause\n"
                "  plait control mark serve-1.plait 'load test begins'\n"
                "  plait control snapshot serve-1.plait -o so-far.plait\n",
    .options = (const struct option *const[]){options, NULL},
    .menu = menu,
    .takes_results = true,
    .run = run,
};
