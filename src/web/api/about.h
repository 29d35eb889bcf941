// What the page needs to know of a result before it asks for any view: how it was made, and what it can be
// filtered by.
#pragma once
#include "store/read/result.h"

// Appends a JSON object.
void about_write(const struct result *result, buffer *out);
// Appends a JSON array, with the name, summary and tab of each view of `plait report`.
void about_list_views(buffer *out);
