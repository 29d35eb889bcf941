#include "native/symbols/python_tokens.h"

#include <ctype.h>

#include "common/base/text.h"

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || (unsigned char)character >= 0x80;
}

static bool is_in(char character, const char *set)
{
    return character && strchr(set, character);
}

// `text` is at the opening quote. From Python 3.12 the braces of an f-string can hold quotes of any kind.
static const char *end_of_string(const char *text, bool is_format)
{
    size_t quote_length = text[1] == text[0] && text[2] == text[0] ? 3 : 1, open_braces = 0;
    const char *next = text + quote_length;
    for (; *next; next++) {
        if (!open_braces && strncmp(next, text, quote_length) == 0)
            return next + quote_length;
        bool is_escape = *next == '\\' && next[1] && next[1] != '{';
        bool is_doubled_brace = !open_braces && next[0] == '{' && next[1] == '{';
        if (is_escape || is_doubled_brace) {
            next++;
        } else if (is_format && *next == '{') {
            open_braces++;
        } else if (open_braces && *next == '}') {
            open_braces--;
        } else if (open_braces && is_in(*next, "'\"")) {
            const char *closing = next + 1 + strcspn(next + 1, *next == '"' ? "\"\n" : "'\n");
            next = *closing == *next ? closing : next;
        }
    }
    return next;
}

static const char *end_of_number(const char *text)
{
    bool is_hex = text[0] == '0' && is_in(text[1], "xX");
    const char *next = text + 1;
    while (is_word_character(*next) || *next == '.' ||
           (!is_hex && is_in(*next, "+-") && is_in(next[-1], "eE")))
        next++;
    return next;
}

static const char *end_of_symbol(const char *text)
{
    if (text_starts_with(text, "..."))
        return text + strlen("...");
    if (text_starts_with(text, "->"))
        return text + strlen("->");
    const char *next = text + (is_in(text[0], "*/<>") && text[1] == text[0] ? 2 : 1);
    return next + (*next == '=' && is_in(text[0], "+-*/%@&|^<>=!"));
}

// Returns the end of the token that begins at `text`.
static const char *scan_token(const char *text, enum python_token_kind *kind)
{
    enum { LONGEST_PREFIX = 2 };
    size_t prefix = strspn(text, "rRbBuUfFtT");
    if (prefix <= LONGEST_PREFIX && is_in(text[prefix], "'\"")) {
        bool is_format = prefix && (is_in(text[0], "fFtT") || is_in(text[prefix - 1], "fFtT"));
        *kind = is_format ? TOKEN_FORMAT_STRING : TOKEN_STRING;
        return end_of_string(text + prefix, is_format);
    }
    if (isdigit((unsigned char)text[*text == '.'])) {
        *kind = TOKEN_NUMBER;
        return end_of_number(text);
    }
    if (is_word_character(*text)) {
        *kind = TOKEN_WORD;
        while (is_word_character(*text))
            text++;
        return text;
    }
    if (*text == '#') {
        *kind = TOKEN_COMMENT;
        return strchrnul(text, '\n');
    }
    *kind = *text == '\n' ? TOKEN_END_OF_LINE : TOKEN_SYMBOL;
    return end_of_symbol(text);
}

static void move_to(struct python_tokenizer *tokenizer, const char *end)
{
    for (; tokenizer->next < end; tokenizer->next++) {
        if (*tokenizer->next == '\n')
            tokenizer->place = (struct text_place){tokenizer->place.line + 1, 0};
        else
            tokenizer->place.column++;
    }
}

static void skip_blanks(struct python_tokenizer *tokenizer)
{
    const char *next = tokenizer->next;
    for (;;) {
        next += strspn(next, tokenizer->depth ? " \t\f\n" : " \t\f");
        if (!text_starts_with(next, "\\\n"))
            break;
        next += strlen("\\\n");
    }
    move_to(tokenizer, next);
}

struct python_tokenizer python_tokenizer_at_start(const char *text)
{
    return (struct python_tokenizer){.next = text, .place.line = 1};
}

bool python_next_token(struct python_tokenizer *tokenizer, struct python_token *out)
{
    skip_blanks(tokenizer);
    if (!*tokenizer->next)
        return false;
    *out = (struct python_token){.text = tokenizer->next, .start = tokenizer->place};
    move_to(tokenizer, scan_token(out->text, &out->kind));
    if (is_in(*out->text, "([{"))
        tokenizer->depth++;
    else if (tokenizer->depth && is_in(*out->text, ")]}"))
        tokenizer->depth--;
    out->length = (size_t)(tokenizer->next - out->text);
    out->end = tokenizer->place;
    out->depth = tokenizer->depth;
    return true;
}

bool python_token_is(const struct python_token *token, const char *choices)
{
    for (const char *choice = choices; *choice;) {
        size_t length = strcspn(choice, " ");
        if (length == token->length && memcmp(choice, token->text, length) == 0)
            return true;
        choice += length + (choice[length] == ' ');
    }
    return false;
}

void python_text_without_comments(const char *text, buffer *out)
{
    struct python_tokenizer tokenizer = python_tokenizer_at_start(text);
    const char *rest = text;
    for (struct python_token token; python_next_token(&tokenizer, &token);) {
        if (token.kind != TOKEN_COMMENT)
            continue;
        buffer_add(out, rest, (size_t)(token.text - rest));
        buffer_add_text(out, "# ...");
        rest = token.text + token.length;
    }
    buffer_add_text(out, rest);
}
