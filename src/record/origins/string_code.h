// Tells whether Python code that was compiled from a string is the user's. Such code has a name in angle
// brackets in place of a file, most often "<string>".
//
// Nothing in a code object says who compiled it, and most such code is a library's: the methods of
// dataclasses and named tuples, or the wrappers of decorators. So it is the user's only on evidence. That is
// a file of theirs which calls exec, eval or compile, and which spells out how the function's or the file's
// name begins.
#pragma once
#include <sys/types.h>

#include "common/base/intern.h"

// All zeros at first.
struct string_code_evidence {
    struct interner user_files; // they are read once a question needs them
    size_t files_read;
    bool compiles_strings;
    struct interner patterns; // for the names that those files spell out, such as "handle_*" or "<rule*"
};

void string_code_add_user_file(struct string_code_evidence *evidence, const char *path);
// `command` is the user's program after `python -c`, or NULL. Files are read as the process `pid` sees them.
bool string_code_is_users(struct string_code_evidence *evidence, pid_t pid, const char *command,
                          const char *file, const char *function);
void string_code_evidence_fini(struct string_code_evidence *evidence);
