// Splits Python source text into tokens. Any text is safe, and one that is no Python gives some tokens too.
#pragma once
#include <stdint.h>

#include "common/base/buffer.h"

enum python_token_kind {
    TOKEN_WORD, // a name or a keyword
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_FORMAT_STRING, // an f-string or a t-string, with all that is in its braces
    TOKEN_SYMBOL,        // an operator, a bracket or other punctuation
    TOKEN_COMMENT,
    TOKEN_END_OF_LINE, // of a logical line, so outside all brackets
};

// Lines count from 1, and columns count bytes from 0.
struct text_place {
    int64_t line, column;
};

struct python_token {
    enum python_token_kind kind;
    const char *text;
    size_t length;
    struct text_place start, end;
    size_t depth; // the brackets that are open after it
};

struct python_tokenizer {
    const char *next;
    struct text_place place;
    size_t depth;
};

// The text's lines end in "\n".
struct python_tokenizer python_tokenizer_at_start(const char *text);
// Fails at the end of the text.
bool python_next_token(struct python_tokenizer *tokenizer, struct python_token *out);
// Whether the token is one of `choices`, which have spaces between them.
bool python_token_is(const struct python_token *token, const char *choices);

// Appends the text with "# ..." in place of each comment.
void python_text_without_comments(const char *text, buffer *out);
