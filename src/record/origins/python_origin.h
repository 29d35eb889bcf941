// Decides whose code a Python function is: the user's, a library's or plait's own.
#pragma once
#include "record/origins/python_command.h"
#include "record/origins/string_code.h"
#include "store/file/model.h"

struct python_origin {
    enum frame_origin origin;
    const char *package; // NULL if the function's file tells it
};

// Notes a file from which the program runs code. It may have compiled other code from strings.
void python_origin_note_file(struct string_code_evidence *evidence, const char *path);
// For a function of the process `pid`, which has that command. Note the files of its callers first.
struct python_origin python_origin_find(struct string_code_evidence *evidence, pid_t pid,
                                        const struct python_command *command, const char *path,
                                        const char *function);
