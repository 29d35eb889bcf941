// A command and its options, as tables that parsing and --help both walk.
#pragma once
#include "base/choice.h"
#include "base/vec.h"

enum { EXIT_WRONG_CALL = 2 };

struct option {
    const char *name;  // "--interval"
    const char *alias; // "-o", or NULL
    const char *value; // what --help calls its value; NULL if it takes none
    const char *help;  // NULL for one that only plait itself gives
    int id;
};

struct call {
    VEC(struct given {
        const struct option *option;
        const char *value;
    }) options;
    text_vec operands;
    bool wants_help;
};

struct command {
    const char *name, *usage, *summary;
    const char *description, *examples;
    const struct option *const *options; // lists that end in an empty row; ends in NULL
    void (*print_choices)(void);         // for --help; may be NULL
    bool runs_a_program;                 // its options end at the first operand
    // Returns the exit status. If `err` has a message by then, it is printed.
    int (*run)(const struct call *call, struct error *err);
};

extern const struct command record_command, report_command, view_command, export_command, query_command,
    control_command, dump_command, top_command, doctor_command;

// `arguments` ends in NULL. Options are never abbreviated, so that a new one cannot break a script.
MUST_USE bool call_parse(const struct command *command, char **arguments, struct call *out,
                         struct error *err);
void call_fini(struct call *call);

void command_print_help(const struct command *command);
// A term and its meaning, aligned.
void command_print_row(const char *term, const char *meaning);

// The status for a failure, as commands other than record give it.
static inline int command_failure(const struct error *err)
{
    return err->wrong_call ? EXIT_WRONG_CALL : EXIT_FAILURE;
}
