// Converts the characters of a Python 3 str, as the interpreter stores them, to UTF-8.
#pragma once
#include "common/base/text.h"

// The characters take `size` bytes in all, and 1 to 4 bytes each. A NUL becomes U+FFFD.
static inline void python_text_add(buffer *out, const unsigned char *characters, size_t size, size_t width)
{
    buffer_add(out, "", 0);
    for (size_t at = 0; at + width <= size; at += width) {
        uint32_t character = 0;
        memcpy(&character, characters + at, width);
        text_add_character(out, character ? character : 0xfffd);
    }
}
