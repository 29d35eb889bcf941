// The result files that the viewer's web page may open: those named on the command line, and with
// `with_folder` all in the current folder. The functions are thread-safe.
#pragma once
#include "common/base/json_writer.h"
#include "web/api/request.h"

struct result_list;

// It borrows the paths, and the patterns of --user-code.
struct result_list *result_list_new(const text_vec *paths, bool with_folder, const text_vec *user_code);
void result_list_free(struct result_list *results);

// Writes an array: the named ones, and then the newest first.
void result_list_write(const struct result_list *results, struct json *json);
// Appends the JSON of a view (a kind of report, such as hotspots) of the file that the parameter "result"
// names. A file that has changed since the last request is opened again.
MUST_USE bool result_list_answer(struct result_list *results, const char *view,
                                 const request_parameters *parameters, buffer *out, struct error *err);
// Reads the result that the page will open, while the browser starts.
void result_list_prepare(struct result_list *results);
