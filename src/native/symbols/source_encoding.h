// Decodes source text as Python does: by the declaration of PEP 263, and as UTF-8 without one.
#pragma once
#include "common/base/buffer.h"

// Turns `text`, whose lines end in "\n", into UTF-8. It stays as it is if iconv lacks the encoding or
// rejects the bytes.
void source_encoding_decode(buffer *text);
