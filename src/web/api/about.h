// What the viewer's web page needs to know of a result before it asks for any view (a kind of report, such as
// hotspots): how the result was recorded, and what it can be filtered by.
#pragma once
#include "common/base/json_writer.h"
#include "store/read/result.h"

// Appends a JSON object.
void about_write(const struct result *result, buffer *out);
// Writes an array, with the name, summary, tab and columns of each view of `plait report`.
void about_list_views(struct json *json);
