#include "common/base/text.h"

#include <locale.h>
#include <wchar.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"

uint32_t text_next(const char **text)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)*text;
    uint32_t first = bytes[0];
    *text += 1;
    if (first < 0x80)
        return first;
    int following = (first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0);
    uint32_t character = first & (0x3f >> following);
    for (int i = 1; i <= following; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0xdc00 + first;
        character = character << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = character >= 0xd800 && character <= 0xdfff;
    if (following == 0 || first > 0xf4 || character < smallest[following] || character > 0x10ffff ||
        surrogate)
        return 0xdc00 + first;
    *text += following;
    return character;
}

void text_add_character(buffer *out, uint32_t character)
{
    unsigned char bytes[4] = {(unsigned char)character};
    int following = 0;
    if (character >= 0x80 && !text_is_stray_byte(character)) {
        if ((character >= 0xd800 && character <= 0xdfff) || character > 0x10ffff)
            character = 0xfffd;
        following = 1 + (character >= 0x800) + (character >= 0x10000);
        for (int i = following; i > 0; i--, character >>= 6)
            bytes[i] = 0x80 | (character & 0x3f);
        bytes[0] = (unsigned char)(0xff80 >> following | character);
    }
    buffer_add(out, bytes, (size_t)following + 1);
}

static bool is_terminal_control(uint32_t character)
{
    bool line_break_or_direction =
        (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
    return character < 0x20 || (character >= 0x7f && character < 0xa0) || line_break_or_direction;
}

// `spared` has the control characters that stay as they are; NULL stands for all.
static void add_escaped(buffer *out, const char *text, const char *spared)
{
    buffer_add(out, "", 0);
    while (*text) {
        bool controls_too = spared && !strchr(spared, *text);
        uint32_t character = text_next(&text);
        if (text_is_stray_byte(character))
            buffer_printf(out, "\\x%02x", character & 0xff);
        else if (controls_too && character == '\n')
            buffer_add_text(out, "\\n");
        else if (controls_too && is_terminal_control(character))
            buffer_printf(out, character < 0x80 ? "\\x%02x" : "\\u%04x", character);
        else
            text_add_character(out, character);
    }
}

void text_add_valid(buffer *out, const char *text)
{
    add_escaped(out, text, NULL);
}

void text_add_harmless(buffer *out, const char *text)
{
    add_escaped(out, text, "\t\n");
}

void text_add_printable(buffer *out, const char *text)
{
    add_escaped(out, text, "");
}

size_t text_character_width(uint32_t character)
{
    if (character < 0x300)
        return 1;
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (!utf8)
        return 1;
    locale_t before = uselocale(utf8);
    int width = wcwidth((wchar_t)character);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    while (*text)
        width += text_character_width(text_next(&text));
    return width;
}

// A wildcard, or a byte that is no character, can be written in a pattern as \xNN.
static bool skip_escaped(const char **pattern, const char **text)
{
    if (**pattern != '\\')
        return false;
    const char *next = *text;
    uint32_t character = text_next(&next);
    char escaped[8];
    snprintf(escaped, sizeof escaped, "\\x%02x", character & 0xff);
    bool can_be_escaped = character == '*' || character == '?' || character >> 8 == 0xdc;
    if (!can_be_escaped || !text_starts_with(*pattern, escaped))
        return false;
    *pattern += strlen(escaped);
    *text = next;
    return true;
}

bool text_matches(const char *pattern, const char *text)
{
    const char *after_star = NULL, *star_matched_to = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_matched_to = text;
            continue;
        }
        if (skip_escaped(&pattern, &text))
            continue;
        uint32_t wanted = *pattern ? text_next(&pattern) : 0;
        if (text_next(&text) == wanted || wanted == '?')
            continue;
        if (!after_star)
            return false;
        text_next(&star_matched_to);
        pattern = after_star;
        text = star_matched_to;
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

bool text_matches_range(const char *pattern, const char *domain, const char *name)
{
    SCOPED(drop_memory) char *at = strchr(pattern, '@') ? alloc_printf("%s@%s", name, domain) : NULL;
    SCOPED(drop_memory) char *colon = strchr(pattern, ':') ? alloc_printf("%s:%s", domain, name) : NULL;
    return text_matches(pattern, name) || (at && text_matches(pattern, at)) ||
           (colon && text_matches(pattern, colon));
}
