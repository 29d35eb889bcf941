// A command and its options, as tables that parsing, --help, completion and the man page all walk.
#pragma once
#include "common/base/choice.h"
#include "common/base/vec.h"

enum { EXIT_WRONG_CALL = 2 };

struct option {
    const char *name;  // "--interval"
    const char *alias; // "-o", or NULL
    const char *value; // what --help calls its value; NULL if it takes none
    const char *help;  // NULL for a hidden option, which only plait itself passes
    int id;
};

// A parsed command line. It borrows its strings from argv.
struct call {
    VEC(struct given {
        const struct option *option;
        const char *value;
    }) options;
    text_vec operands;
    bool wants_help;
};

// The choices that a command offers for its first operand or for one option, such as the views of `report`.
struct menu {
    const char *title;
    const char *option; // NULL for the operand
    struct choices choices;
    size_t summary_offset; // where each row has its line of help
};

#define MENU(title, option, rows, count) \
    ((struct menu){(title), (option), CHOICES(rows, count), offsetof(__typeof__((rows)[0]), summary)})

static inline const char *menu_summary(struct menu menu, size_t index)
{
    const char *row = (const char *)menu.choices.rows + index * menu.choices.row_size;
    return *(const char *const *)(row + menu.summary_offset);
}

struct command {
    const char *name, *usage, *summary;
    const char *description, *examples;
    const struct option *const *options; // lists that end in an empty row; ends in NULL
    struct menu (*menu)(void);           // may be NULL
    bool takes_results;                  // its operands are result files
    bool runs_a_program;                 // its options end at the first operand
    // Returns the exit status. If `err` has a message by then, it is printed.
    int (*run)(const struct call *call, struct error *err);
};

extern const struct command record_command, report_command, view_command, export_command, query_command,
    diff_command, merge_command, control_command, dump_command, top_command, doctor_command,
    completion_command, man_command;
extern const struct command *const commands[]; // ends in NULL

// Runs a command line in VTune's style. `arguments` ends in NULL. Returns the exit status.
int vtune_run(char **arguments, struct error *err);

// `arguments` ends in NULL. Options are never abbreviated, so that a new one cannot break a script.
MUST_USE bool call_parse(const struct command *command, char **arguments, struct call *out,
                         struct error *err);
void call_fini(struct call *call);
// Finds an option by its name or alias. NULL, with a message, if there is none.
const struct option *command_find_option(const struct command *command, const char *name, struct error *err);

void command_print_help(const struct command *command);
// Prints a term and its meaning in two columns, as --help does.
void command_print_row(const char *term, const char *meaning);

// The exit status for a failure, for every command but record.
static inline int command_failure(const struct error *err)
{
    return err->wrong_call ? EXIT_WRONG_CALL : EXIT_FAILURE;
}
