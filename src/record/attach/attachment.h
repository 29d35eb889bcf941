// Records a process that is already running.
#pragma once
#include "record/core/glimpse.h"
#include "record/launch/recorder.h"

// Until the process ends, the options say so, or a signal such as Ctrl-C comes. It blocks all signals.
// `glimpses` is NULL unless the way is ATTACH_GLIMPSE.
MUST_USE bool attachment_record(const struct record_options *options, glimpse_vec *glimpses,
                                struct error *err);
