// Records a process that is already running.
//
// This process is the recorder, which writes the result. The samples come either from the *watcher*, a helper
// process that reads the target from outside, or from the *agent*, plait's library inside the target. The
// agent is loaded by a helper with ptrace, or by the target itself to profile a block of its code
// (ATTACH_FROM_INSIDE).
#pragma once
#include "record/core/dump_entry.h"
#include "record/launch/recorder.h"

// Records until the process ends, the options say so, or a signal such as Ctrl-C comes. It blocks all
// signals. `dump_entries` is NULL unless `options->way` is ATTACH_DUMP.
MUST_USE bool attachment_record(const struct record_options *options, dump_entry_vec *dump_entries,
                                struct error *err);
