#include "cli/command.h"

#include "common/base/alloc.h"
#include "common/base/text.h"

const struct option *command_find_option(const struct command *command, const char *name, struct error *err)
{
    SCOPED(drop_vec) text_vec names = {0};
    for (const struct option *const *list = command->options; *list; list++) {
        for (const struct option *option = *list; option->name; option++) {
            if (strcmp(option->name, name) == 0 || (option->alias && strcmp(option->alias, name) == 0))
                return option;
            if (option->help)
                vec_push(&names, option->name);
        }
    }
    const char *nearest = choice_nearest(CHOICES(names.at, names.count), name);
    if (nearest && strlen(name) > 2)
        error_wrong_call(err, "unknown option '%s'; did you mean '%s'?", name, nearest);
    else
        error_wrong_call(err, "unknown option '%s'; see `plait %s --help`", name, command->name);
    return NULL;
}

// "--name", "--name=VALUE", "--name VALUE", "-x", "-xVALUE" or "-x VALUE"
static bool take_option(const struct command *command, char ***arguments, struct call *out, struct error *err)
{
    const char *word = **arguments;
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : 2;
    SCOPED(drop_memory) char *name = alloc_copy(word, length);
    const struct option *option = command_find_option(command, name, err);
    if (!option)
        return false;
    const char *value = NULL;
    if (word[length])
        value = word + length + (is_long ? strlen("=") : 0);
    if (value && !option->value)
        return error_wrong_call(err, "%s takes no value", name);
    if (option->value && !value) { // then it is the next word
        ++*arguments;
        value = **arguments;
    }
    if (option->value && !value)
        return error_wrong_call(err, "%s needs a value: %s %s", name, name, option->value);
    vec_push(&out->options, {option, value});
    return true;
}

static bool is_operand(const struct command *command, const char *word)
{
    if (word[0] != '-' || !word[1])
        return true;
    if (command->runs_a_program)
        return word[1] == 'm'; // Python's -m begins the program's command
    // SQL can begin with a comment, which has a space where no option has one.
    return word[1] == '-' && strcspn(word, " \t\n") < strcspn(word, "=");
}

bool call_parse(const struct command *command, char **arguments, struct call *out, struct error *err)
{
    bool options_ended = false;
    for (; *arguments; arguments++) {
        const char *word = *arguments;
        if (options_ended || is_operand(command, word)) {
            vec_push(&out->operands, word);
            options_ended |= command->runs_a_program;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            out->wants_help = true;
            return true;
        } else if (!take_option(command, &arguments, out, err)) {
            return false;
        }
    }
    return true;
}

void call_fini(struct call *call)
{
    vec_fini(&call->options);
    vec_fini(&call->operands);
}

void command_print_row(const char *term, const char *meaning)
{
    enum { TERM_WIDTH = 22, ROOM = 80 - TERM_WIDTH - 3 };
    if (strlen(term) > TERM_WIDTH + 1 || (strlen(term) > TERM_WIDTH && term[TERM_WIDTH] != ' ')) {
        printf("  %s\n", term);
        term = "";
    }
    for (; *meaning; term = "") {
        size_t length = strlen(meaning);
        const char *space = length > ROOM ? memrchr(meaning, ' ', ROOM + 1) : NULL;
        length = space ? (size_t)(space - meaning) : length;
        printf("  %-*.*s %.*s\n", TERM_WIDTH, TERM_WIDTH, term, (int)length, meaning);
        meaning += length + (space != NULL);
    }
}

void command_print_help(const struct command *command)
{
    printf("Usage: plait %s%s\n\n%s\n", command->name, command->usage, command->description);
    struct menu menu = command->menu ? command->menu() : (struct menu){0};
    if (menu.title)
        printf("\n%s:\n", menu.title);
    for (size_t i = 0; i < menu.choices.count; i++)
        command_print_row(choice_name(menu.choices, i), menu_summary(menu, i));
    puts("\nOptions:");
    for (const struct option *const *list = command->options; *list; list++) {
        for (const struct option *option = *list; option->name; option++) {
            SCOPED(drop_memory)
            char *term =
                alloc_printf("%s%s%s %s", option->alias ? option->alias : "", option->alias ? ", " : "",
                             option->name, option->value ? option->value : "");
            if (option->help)
                command_print_row(term, option->help);
        }
    }
    command_print_row("-h, --help", "Print this help");
    printf("\nExamples:\n%s", command->examples);
}
