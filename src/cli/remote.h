// `plait record --ssh`: runs plait on another host, and fetches the result.
#pragma once
#include "record/launch/recorder.h"

struct remote {
    const char *target;     // HOST or HOST:FOLDER
    const char *executable; // plait, as that host finds it
    text_vec options;       // for `plait record` there, except the result's name
    const text_vec *command;
};

// `local` says where to put the result here, and has the `on_written` to call then.
MUST_USE bool remote_record(const struct remote *remote, const struct record_options *local,
                            struct record_outcome *out, struct error *err);
