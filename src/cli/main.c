// The entry point: finds the command that the first argument names, runs it, and prints its error.
#include "cli/command.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "native/symbols/paths.h"
#include "record/launch/recorder.h"
#include "record/launch/rescue.h"

const struct command *const commands[] = {&record_command,  &report_command,
                                          &view_command,    &diff_command,
                                          &export_command,  &query_command,
                                          &dump_command,    &top_command,
                                          &control_command, &merge_command,
                                          &doctor_command,  &completion_command,
                                          &man_command,     NULL};
enum { COMMAND_COUNT = COUNT_OF(commands) - 1 };

static void print_overview(FILE *out)
{
    fputs("plait profiles Python programs together with their native code.\n\nUsage: plait COMMAND "
          "[OPTIONS]\n\nCommands:\n",
          out);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        fprintf(out, "  %-11s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  plait record train.py --epochs 3\n"
          "  plait record --pid 4242 --duration 30s\n"
          "  plait view\n"
          "  plait report hotspots\n"
          "  plait report source --function step\n"
          "\n`plait COMMAND --help` says more, and `plait --version` gives the version.\n"
          "plait also takes VTune's command line: see `plait -help`.\n",
          out);
}

static const struct command *find_command(const char *name, struct error *err)
{
    const char *names[COMMAND_COUNT];
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        names[i] = commands[i]->name;
    size_t index;
    if (choice_find(CHOICES(names, COUNT_OF(names)), "command", name, &index, err))
        return commands[index];
    if (path_script_suffix_length(name) || text_starts_with(name, "python"))
        error_wrong_call(err, "unknown command '%s'; did you mean `plait record %s`?", name, name);
    return NULL;
}

static int dispatch(char **arguments, struct error *err)
{
    if (!arguments[0]) {
        print_overview(stderr);
        return EXIT_WRONG_CALL;
    }
    if (strcmp(arguments[0], "--version") == 0) {
        puts("plait " PLAIT_VERSION);
        return EXIT_SUCCESS;
    }
    if (strcmp(arguments[0], RESCUE_OPTION) == 0) // plait has started itself anew after a failure
        return record_after_failure(arguments + 1, err);
    bool asks_for_help = strcmp(arguments[0], "help") == 0 || strcmp(arguments[0], "--help") == 0 ||
                         strcmp(arguments[0], "-h") == 0;
    if (asks_for_help)
        arguments++;
    if (!arguments[0]) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (!asks_for_help && arguments[0][0] == '-')
        return vtune_run(arguments, err);
    const struct command *command = find_command(arguments[0], err);
    if (!command)
        return EXIT_WRONG_CALL;
    SCOPED(call_fini) struct call call = {.wants_help = asks_for_help};
    if (!call_parse(command, arguments + 1, &call, err))
        return command->runs_a_program ? RECORD_FAILED : EXIT_WRONG_CALL;
    if (!call.wants_help)
        return command->run(&call, err);
    command_print_help(command);
    return EXIT_SUCCESS;
}

int main(int count, char **arguments)
{
    struct error err = {0};
    int status = dispatch(arguments + (count > 0), &err);
    if (*err.message) {
        SCOPED(drop_vec) buffer line = {0};
        text_add_printable(&line, err.message);
        fprintf(stderr, "plait: %s\n", line.at);
    }
    return status;
}
