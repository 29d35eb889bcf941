#include "native/symbols/python_outline.h"

#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/text.h"

static size_t indentation(const char *line)
{
    return strspn(line, " \t");
}

// What follows the keyword at the start of a line, or NULL.
static const char *after_keyword(const char *line, const char *keyword)
{
    line += indentation(line);
    const char *rest = text_starts_with(line, keyword) ? line + strlen(keyword) : "";
    return indentation(rest) ? rest + indentation(rest) : NULL;
}

static const char *after_def(const char *line)
{
    const char *after_async = after_keyword(line, "async");
    return after_keyword(after_async ? after_async : line, "def");
}

static size_t name_length(const char *name)
{
    return strcspn(name, " \t([:");
}

int python_outline_find_def(const struct build_file *source, const char *name, int line)
{
    for (int number = MIN(line, build_file_last_line(source)); number > 0; number--) {
        const char *defined = after_def(build_file_line(source, number));
        if (defined && name_length(defined) == strlen(name) && text_starts_with(defined, name))
            return number;
    }
    return 0;
}

char *python_outline_qualify(const struct build_file *source, const char *name, int line)
{
    char *qualified = alloc_text(name);
    size_t depth = indentation(build_file_line(source, line));
    for (int number = MIN(line, build_file_last_line(source)) - 1; number > 0 && depth; number--) {
        const char *text = build_file_line(source, number);
        const char *function = after_def(text), *outer = function ? function : after_keyword(text, "class");
        // Any other line with less indentation is in a comment, a string or brackets.
        bool opens_block = outer || (text_ends_with(text, ":") && !strchr("#)", text[indentation(text)]));
        if (!opens_block || indentation(text) >= depth)
            continue;
        depth = indentation(text);
        if (outer) {
            char *inner = qualified;
            qualified =
                alloc_printf("%.*s.%s%s", (int)name_length(outer), outer, function ? "<locals>." : "", inner);
            free(inner);
        }
    }
    return qualified;
}
