// Decodes, escapes and matches text that came from the profiled program. That is meant to be UTF-8, but any
// bytes may occur.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/base/buffer.h"

// Reads one character and advances `*text`. A byte that is not UTF-8 comes back as
// 0xDC00 + the byte, as in Python's "surrogateescape".
uint32_t text_next(const char **text);
// The reverse of text_next. Other lone surrogates become U+FFFD.
void text_add_character(buffer *out, uint32_t character);

static inline bool text_is_stray_byte(uint32_t character)
{
    return character >= 0xdc80 && character <= 0xdcff;
}

// Appends valid UTF-8: stray bytes become \xNN.
void text_add_valid(buffer *out, const char *text);
// Appends what is safe on a terminal: control characters become escapes too.
void text_add_printable(buffer *out, const char *text);
// The same for another program to print: tabs and newlines stay.
void text_add_harmless(buffer *out, const char *text);
// The terminal columns that printable text takes.
size_t text_width(const char *text);
size_t text_character_width(uint32_t character);

// `*` matches any run of characters and `?` any one.
bool text_matches(const char *pattern, const char *text);

// The same for the name of an NVTX range, which is a span of time that the program marks. The pattern may
// also be NAME@DOMAIN or DOMAIN:NAME.
bool text_matches_range(const char *pattern, const char *domain, const char *name);

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

// What follows the last slash.
static inline const char *text_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// "s", unless there is exactly one.
static inline const char *text_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
