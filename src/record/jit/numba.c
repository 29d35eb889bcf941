#include "record/jit/numba.h"

#include <ctype.h>

#include "common/base/cleanup.h"
#include "common/base/text.h"

struct part {
    const char *text;
    size_t length;
};

static bool is(struct part part, const char *text)
{
    return part.length == strlen(text) && strncmp(part.text, text, part.length) == 0;
}

// How many bytes of `part` spell one character beyond ASCII, which is then in `bytes`; or 0.
static size_t decode(struct part part, char bytes[5])
{
    size_t count = 0;
    for (const char *at = part.text; count < 4 && 3 * count + 3 <= part.length && at[0] == '_' &&
                                     strchr("89abcdef", at[1]) && strchr("0123456789abcdef", at[2]);
         at += 3)
        bytes[count++] = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
    bytes[count] = '\0';
    const char *rest = bytes;
    return !count || text_is_stray_byte(text_next(&rest)) ? 0 : 3 * (size_t)(rest - bytes);
}

// Numba writes any other byte as an underscore and two digits of hex, which an ordinary name may have too.
// So only angle brackets and whole characters of UTF-8 are put back.
static void add_part(buffer *out, struct part part)
{
    bool is_bracketed = part.length > 6 && text_starts_with(part.text, "_3c") &&
                        text_starts_with(part.text + part.length - 3, "_3e");
    buffer_printf(out, "%s%s", out->count ? "." : "", is_bracketed ? "<" : "");
    for (size_t at = is_bracketed ? 3 : 0, end = part.length - at; at < end;) {
        char bytes[5];
        size_t spelled = decode((struct part){part.text + at, end - at}, bytes);
        buffer_printf(out, "%.*s", spelled ? (int)spelled / 3 : 1, spelled ? bytes : part.text + at);
        at += spelled ? spelled : 1;
    }
    buffer_add_text(out, is_bracketed ? ">" : "");
}

bool numba_name_parse(const char *symbol, struct numba_name *out)
{
    const char *text = strstr(symbol, "_ZN");
    if (!text)
        return false;
    SCOPED(drop_vec) VEC(struct part) parts = {0};
    for (text += 3; isdigit((unsigned char)*text);) {
        char *start;
        size_t length = strtoul(text, &start, 10);
        if (strnlen(start, length) < length)
            return false;
        vec_push(&parts, {start, length});
        text = start + length;
    }
    // Its first ABI tag is a "v" and a serial number.
    const char *tag = *text == 'B' ? text + 1 + strspn(text + 1, "0123456789") : "";
    if (parts.count < 2 || tag[0] != 'v' || !isdigit((unsigned char)tag[1]))
        return false;
    out->is_wrapper = is(parts.at[0], "cpython") && parts.count > 2;
    size_t first = parts.count - 1;
    while (first >= 3 && is(parts.at[first - 1], "_3clocals_3e"))
        first -= 2;
    for (size_t i = out->is_wrapper; i < parts.count; i++)
        add_part(i < first ? &out->module : &out->function, parts.at[i]);
    return true;
}

void numba_name_fini(struct numba_name *name)
{
    vec_fini(&name->module);
    vec_fini(&name->function);
}
