#include <inttypes.h>

#include "cli/command.h"
#include "cli/reading.h"
#include "common/base/choice.h"
#include "common/base/clock.h"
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

struct wish {
    size_t action, format;
    const char *path, *output, *message;
    bool force, kill;
};

static bool parse(const struct call *call, struct wish *wish, struct error *err)
{
    static const char *const format_names[] = {"text", "json"};
    if (!call->operands.count)
        return error_wrong_call(err, "control needs an action, as in `plait control pause`");
    if (!choice_find(CHOICES(actions, COUNT_OF(actions)), "action", call->operands.at[0], &wish->action, err))
        return false;
    size_t most = wish->action == CONTROL_MARK ? 3 : 2;
    if (call->operands.count > most)
        return error_wrong_call(err, "control takes an action and one result, so '%s' is one word too many",
                                call->operands.at[most]);
    wish->path = call->operands.count > 1 ? call->operands.at[1] : NULL;
    wish->message = call->operands.count > 2 ? call->operands.at[2] : "mark";
    static const enum control_action meant_for[] = {[OUTPUT] = CONTROL_SNAPSHOT,
                                                    [FORCE] = CONTROL_SNAPSHOT,
                                                    [MESSAGE] = CONTROL_MARK,
                                                    [FORMAT] = CONTROL_STATUS,
                                                    [KILL] = CONTROL_STOP};
    vec_each (given, &call->options) {
        int id = given->option->id;
        if (meant_for[id] != wish->action)
            return error_wrong_call(err, "%s is for `plait control %s` only", given->option->name,
                                    actions[meant_for[id]].name);
        if (id == FORMAT && !choice_find(CHOICES(format_names, COUNT_OF(format_names)), "format",
                                         given->value, &wish->format, err))
            return false;
        wish->output = id == OUTPUT ? given->value : wish->output;
        wish->message = id == MESSAGE ? given->value : wish->message;
        wish->force |= id == FORCE;
        wish->kill |= id == KILL;
    }
    if (strlen(wish->message) >= sizeof((struct control_request){0}.text))
        return error_wrong_call(err, "a mark's message may have %zu bytes",
                                sizeof((struct control_request){0}.text) - 1);
    return wish->action != CONTROL_SNAPSHOT || wish->output ||
           error_wrong_call(err, "snapshot needs -o FILE");
}

static void print_status(const char *path, const struct control_answer *answer, bool as_json)
{
    static const char *const states[CONTROL_STATE_COUNT] = {"recording", "paused", "waiting", "stopped"};
    SCOPED(drop_vec) buffer name = {0};
    text_add_printable(&name, path);
    if (as_json)
        printf("{\"schema\": 1, \"state\": \"%s\", \"pid\": %d, \"elapsed_s\": %.6f, \"processes\": %" PRId64
               "}\n",
               states[answer->state], answer->pid, (double)answer->elapsed_ns / 1e9, answer->processes);
    else
        printf("%s: %s%s, %s after the start; pid %d, %" PRId64 " process%s\n", name.at,
               states[answer->state], answer->state == CONTROL_WAITING ? " outside its capture range" : "",
               units_format_time((double)answer->elapsed_ns / 1e9).text, answer->pid, answer->processes,
               answer->processes == 1 ? "" : "es");
}

static bool control(const struct call *call, struct error *err)
{
    struct wish wish = {0};
    SCOPED(drop_memory) char *path = NULL;
    if (!parse(call, &wish, err) || !reading_find(wish.path, &path, err))
        return false;
    struct control_request request = {.action = (uint32_t)wish.action, .kills = wish.kill};
    struct control_answer answer;
    snprintf(request.text, sizeof request.text, "%s", wish.message);
    if (!control_ask_about(path, &request, &answer, err))
        return error_prefix(err, "cannot control %s", path);
    if (wish.action == CONTROL_STATUS)
        print_status(path, &answer, wish.format == 1);
    else if (answer.state == CONTROL_STOPPED && wish.action != CONTROL_STOP &&
             wish.action != CONTROL_SNAPSHOT)
        return error_set(err, "cannot control %s: its recording has ended", path);
    return wish.action != CONTROL_SNAPSHOT || snapshot_save(path, wish.output, wish.force, err);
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
