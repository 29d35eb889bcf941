#include "analysis/engine/source_lines.h"

void source_lines_load(struct source_lines *source, struct result *result, file_id file)
{
    source->lines.count = 0;
    if (!result_source(result, file, &source->text))
        return;
    for (char *line = source->text.at; *line;) {
        vec_push(&source->lines, line);
        line += strcspn(line, "\n");
        if (*line)
            *line++ = '\0';
    }
}

const char *source_line(const struct source_lines *source, int64_t line)
{
    return line >= 1 && (uint64_t)line <= source->lines.count ? source->lines.at[line - 1] : "";
}

void source_lines_fini(struct source_lines *source)
{
    vec_fini(&source->text);
    vec_fini(&source->lines);
}
