// Records a process that is already running.
#pragma once
#include "record/core/dump_entry.h"
#include "record/launch/recorder.h"

// Until the process ends, the options say so, or a signal such as Ctrl-C comes. It blocks all signals.
// `dump_entries` is NULL unless the way is ATTACH_DUMP.
MUST_USE bool attachment_record(const struct record_options *options, dump_entry_vec *dump_entries,
                                struct error *err);
