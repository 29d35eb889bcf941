// Result directories, such as r000hs. One holds an ordinary result, and the options that its reports begin
// with.
#pragma once
#include "common/base/buffer.h"
#include "output/vtune/options.h"

// Makes the one that the call names, and gives its absolute path, which the caller frees. `code` is for {at}.
MUST_USE bool vtune_folder_make(const struct vtune_call *call, const char *code, char **out,
                                struct error *err);
// The directory that `pattern` stands for: with a counter, the highest that has a result. It may also be a
// result file. With NULL that is the usual pattern, and `*out` stays NULL if none matches.
MUST_USE bool vtune_folder_find(const struct vtune_call *call, const char *pattern, char **out,
                                struct error *err);

// Does nothing unless the call has such options.
MUST_USE bool vtune_folder_save_defaults(const char *folder, const struct vtune_call *call,
                                         struct error *err);
// Puts them before the call's own. They borrow from `texts`. `folder` may be NULL.
void vtune_folder_load_defaults(const char *folder, buffer *texts, struct vtune_call *call);
// If a collection has left no result there.
void vtune_folder_remove_unused(const char *folder);
