// VTune's result directories, such as r000hs. Each holds an ordinary result, and the default options of its
// reports. In the pattern for a name, @@@ stands for a counter and {at} for the analysis's code, such as hs.
// A `vtune_call` is a parsed VTune command line.
#pragma once
#include "common/base/buffer.h"
#include "output/vtune/options.h"

// Makes the directory that the call names, and gives its absolute path, which the caller frees. `code` is for
// {at}.
MUST_USE bool vtune_folder_make(const struct vtune_call *call, const char *code, char **out,
                                struct error *err);
// The directory that `pattern` stands for: with a counter, the highest that has a result. It may also be a
// result file. With NULL that is the usual pattern, and `*out` stays NULL if none matches.
MUST_USE bool vtune_folder_find(const struct vtune_call *call, const char *pattern, char **out,
                                struct error *err);

// Saves the call's options that are defaults for reports, if it has any.
MUST_USE bool vtune_folder_save_defaults(const char *folder, const struct vtune_call *call,
                                         struct error *err);
// Puts the saved options before the call's own. They borrow from `texts`. `folder` may be NULL.
void vtune_folder_load_defaults(const char *folder, buffer *texts, struct vtune_call *call);
// Removes the directory if a collection has left no result there.
void vtune_folder_remove_unused(const char *folder);
