// Turns the page's Configure Analysis form into a call of `plait record`, and keeps the forms that were
// saved.
#pragma once
#include "web/api/request.h"

// All zeros at first.
struct configuration {
    VEC(char *) words; // the command, which ends in NULL
    char *folder;      // to run in
    char *result;      // a name in the current folder that no file has yet
    bool is_remote;
};

// Reads the form's fields from the request. The field `command` is split at spaces, with a shell's quotes and
// backslashes, but nothing in it is expanded or run by a shell. If the field `attach` is set, the field `pid`
// names a running process instead.
MUST_USE bool configuration_parse(struct configuration *out, const request_parameters *parameters,
                                  struct error *err);
// Appends what the user would type in a shell for the same.
void configuration_add_command_line(const struct configuration *configuration, buffer *out);
void configuration_fini(struct configuration *configuration);

// The saved forms are one JSON text in the user's settings folder, which only the page understands.
void configuration_load_saved(buffer *out);
MUST_USE bool configuration_save(const buffer *text, struct error *err);
