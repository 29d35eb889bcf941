// Truncates a name that is too long for its buffer, and marks the cut. SIGNAL-SAFE.
#pragma once
#include <string.h>

#define CUT_TEXT_MARKER "..."

// Ends `text`, which has `length` bytes, with the marker. `room` is the size of its buffer, at least four. No
// UTF-8 character is split.
static inline void cut_text_mark(char *text, size_t length, size_t room)
{
    if (length > room - sizeof CUT_TEXT_MARKER) {
        length = room - sizeof CUT_TEXT_MARKER;
        for (int back = 0; back < 3 && length && (text[length] & 0xc0) == 0x80; back++)
            length--;
    }
    memcpy(text + length, CUT_TEXT_MARKER, sizeof CUT_TEXT_MARKER);
}

static inline void cut_text_copy(char *out, size_t room, const char *text, size_t length)
{
    size_t copied = length < room ? length : room - 1;
    memcpy(out, text, copied);
    out[copied] = '\0';
    if (length >= room)
        cut_text_mark(out, room - 1, room);
}
