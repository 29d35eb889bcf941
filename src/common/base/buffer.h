// A growable buffer of bytes or text. The contents are always followed by a NUL.
#pragma once
#include <stdbool.h>

#include "common/base/vec.h"

typedef VEC(char) buffer;

void buffer_add(buffer *out, const void *bytes, size_t size);
void buffer_add_text(buffer *out, const char *text);
void buffer_printf(buffer *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Appends `word` so that a shell reads it back as one word.
void buffer_add_shell_word(buffer *out, const char *word);
// The same, after a space unless it is the first.
void buffer_add_next_shell_word(buffer *out, const char *word);
// Appends a regular file's contents. Fails for any other kind of file, and past `limit` bytes.
bool buffer_add_file(buffer *out, const char *path, size_t limit);
// Valid until the buffer changes.
const char *buffer_text(buffer *out);
