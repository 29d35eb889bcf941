// The text of a source file that a result holds, split into lines. All zeros is a file without any text.
#pragma once
#include "store/read/result.h"

struct source_lines {
    buffer text;
    text_vec lines;
};

void source_lines_load(struct source_lines *source, struct result *result, file_id file);
// Lines count from 1. "" for one that the text does not have.
const char *source_line(const struct source_lines *source, int64_t line);
void source_lines_fini(struct source_lines *source);
