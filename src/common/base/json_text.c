#include "common/base/json_text.h"

#include <math.h>

#include "common/base/cleanup.h"
#include "common/base/text.h"

static bool needs_no_escapes(const char *text)
{
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        if (*byte < ' ' || *byte > '~' || *byte == '"' || *byte == '\\')
            return false;
    return true;
}

static void add_escaped(buffer *out, const char *text)
{
    SCOPED(drop_vec) buffer valid = {0};
    text_add_valid(&valid, text);
    for (const char *next = valid.at; *next;) {
        uint32_t character = text_next(&next);
        bool is_control = character < 0x20 || (character >= 0x7f && character < 0xa0);
        bool is_line_separator = character == 0x2028 || character == 0x2029;
        if (character == '"' || character == '\\')
            buffer_printf(out, "\\%c", (char)character);
        else if (is_control || is_line_separator)
            buffer_printf(out, "\\u%04x", character);
        else
            text_add_character(out, character);
    }
}

void json_add_string(buffer *out, const char *text)
{
    buffer_add_text(out, "\"");
    if (needs_no_escapes(text))
        buffer_add_text(out, text);
    else
        add_escaped(out, text);
    buffer_add_text(out, "\"");
}

void json_add_double(buffer *out, double value)
{
    char text[32];
    if (isnan(value)) {
        buffer_add_text(out, "\"NaN\"");
        return;
    }
    if (isinf(value)) {
        buffer_add_text(out, value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
        return;
    }
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    buffer_printf(out, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}
