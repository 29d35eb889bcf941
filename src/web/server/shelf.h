// The results that the page may open: those that were named, and perhaps all in the current folder. Any
// thread may call.
#pragma once
#include "web/api/question.h"

struct shelf;

// It borrows the paths.
struct shelf *shelf_new(const text_vec *paths, bool with_folder);
void shelf_free(struct shelf *shelf);

// Appends a JSON array: the named ones, and then the newest first.
void shelf_list(const struct shelf *shelf, buffer *out);
// `asked` names the result. One that has changed since the last question is opened again.
MUST_USE bool shelf_answer(struct shelf *shelf, const char *view, const question *asked, buffer *out,
                           struct error *err);
// Reads the result that the page will open, while the browser starts.
void shelf_prepare(struct shelf *shelf);
