// `plait man`: writes the man page, in roff, from the tables of commands and options.
#include "cli/command.h"
#include "common/base/alloc.h"
#include "output/vtune/options.h"

// How roff writes a character that means something to it; NULL for any other.
static const char *escape_of(char character)
{
    switch (character) {
    case '-':
        return "\\-";
    case '\\':
        return "\\e";
    case '\'':
        return "\\(aq";
    case '~':
        return "\\(ti";
    default:
        return NULL;
    }
}

// Writes a text on lines of its own. What is between backquotes is bold.
static void put_text(const char *text)
{
    bool is_code = false;
    for (const char *next = text; *next; next++) {
        bool follows_newline = next > text && next[-1] == '\n';
        if ((next == text || follows_newline) && (*next == '.' || *next == '\''))
            fputs("\\&", stdout); // or the line would be a request to roff
        if (*next == '`') {
            is_code = !is_code;
            fputs(is_code ? "\\fB" : "\\fR", stdout);
        } else if (*next == '\n' && follows_newline) {
            fputs(".PP\n", stdout);
        } else if (escape_of(*next)) {
            fputs(escape_of(*next), stdout);
        } else {
            putchar(*next);
        }
    }
    if (!*text || text[strlen(text) - 1] != '\n')
        putchar('\n');
}

static void put_row(const char *term, const char *meaning)
{
    puts(".TP");
    put_text(term);
    put_text(meaning);
}

static void put_option(const char *start, const char *alias, const char *name, const char *value,
                       const char *help)
{
    SCOPED(drop_memory) char *first = alias ? alloc_printf("`%s%s`, ", start, alias) : alloc_text("");
    SCOPED(drop_memory)
    char *term = alloc_printf("%s`%s%s`%s%s", first, start, name, value ? " " : "", value ? value : "");
    put_row(term, help);
}

// Writes lines as they are, but without the indent that --help gives them.
static void put_lines(const char *text)
{
    puts(".nf");
    for (text += strspn(text, " \n"); *text; text += strspn(text, " \n")) {
        SCOPED(drop_memory) char *line = alloc_copy(text, strcspn(text, "\n"));
        put_text(line);
        text += strlen(line);
    }
    puts(".fi");
}

static void put_command(const struct command *command)
{
    SCOPED(drop_memory) char *usage = alloc_printf("plait %s%s", command->name, command->usage);
    printf(".SS %s\n", command->name);
    put_lines(usage);
    puts(".PP");
    put_text(command->description);
    // A menu lists the choices for an operand or an option, such as the views of `report`.
    struct menu menu = command->menu ? command->menu() : (struct menu){0};
    if (menu.title)
        printf(".PP\n%s:\n", menu.title);
    for (size_t i = 0; i < menu.choices.count; i++)
        put_option("", NULL, choice_name(menu.choices, i), NULL, menu_summary(menu, i));
    const char *title = ".PP\nOptions:\n";
    for (const struct option *const *list = command->options; *list; list++) {
        for (const struct option *option = *list; option->name; option++) {
            if (!option->help)
                continue;
            fputs(title, stdout);
            title = "";
            put_option("", option->alias, option->name, option->value, option->help);
        }
    }
    puts(".PP\nExamples:\n.PP\n.RS 4");
    put_lines(command->examples);
    puts(".RE");
}

static int run(const struct call *call, struct error *err)
{
    if (call->operands.count) {
        error_wrong_call(err, "man takes no operand; `plait %s --help` has one command's part",
                         call->operands.at[0]);
        return EXIT_WRONG_CALL;
    }
    puts(".TH PLAIT 1 \"\" \"plait " PLAIT_VERSION "\"\n.nh\n.ad l\n.SH NAME\n"
         "plait \\- profile Python programs together with their native code\n.SH SYNOPSIS");
    put_lines(
        "`plait` COMMAND [OPTIONS]\n`plait -collect` TYPE | `-report` NAME | `-command` ACTION [OPTIONS]");
    puts(".SH DESCRIPTION");
    put_text("One run shows where the CPU went, with Python and native frames in one stack,\n"
             "why threads waited and on whom, and what used the memory, all sliced by the\n"
             "ranges that the program marks. A result is one .plait file. Where none is named,\n"
             "the newest in the current directory is meant.\n\n"
             "Times take us, ms, s, m and h. Sizes take K and KiB (1024), KB (1000) and up.");
    for (const struct command *const *command = commands; *command; command++)
        put_option("", NULL, (*command)->name, NULL, (*command)->summary);
    puts(".SH COMMANDS");
    for (const struct command *const *command = commands; *command; command++)
        put_command(*command);
    puts(".SH VTUNE OPTIONS");
    // The table ends with the options that plait accepts but ignores.
    for (const struct vtune_option *option = vtune_options; option->id < VT_IGNORED; option++)
        put_option("-", option->alias, option->name, option->value, option->help);
    puts(".SH EXIT STATUS");
    put_text("`record` exits as the program did; with 125 if plait itself failed, 126 if the\n"
             "command cannot run and 127 if it was not found. The others exit with 2 for a\n"
             "wrong call and 1 for a failure, and `diff` with 3 if its limit is passed.");
    return fflush(stdout) != 0 || ferror(stdout);
}

const struct command man_command = {
    .name = "man",
    .usage = "",
    .summary = "Print the man page",
    .description = "Prints the man page, in roff. Where plait is installed, `man plait` finds it too.",
    .examples = "  plait man | man -l -\n",
    .options = (const struct option *const[]){NULL},
    .run = run,
};
