#include "native/symbols/source_match.h"

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "common/cpython/bytecode.h"
#include "native/symbols/operator_match.h"

#define DIGITS "0123456789"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
#define BLANKS " \t\f"

static bool is_in(char character, const char *set)
{
    return character && strchr(set, character);
}

static bool is_word(const char *text)
{
    return *text && text[strspn(text, WORD_CHARACTERS)] == '\0';
}

// Where `word` first stands in `text` as a whole word, or NULL.
static const char *find_word(const char *text, const char *word)
{
    for (const char *found = strstr(text, word); found; found = strstr(found + 1, word))
        if ((found == text || !is_in(found[-1], WORD_CHARACTERS)) &&
            !is_in(found[strlen(word)], WORD_CHARACTERS))
            return found;
    return NULL;
}

// Lines count from 1. NULL for one that the text lacks.
static const char *line_at(const text_vec *lines, int64_t line)
{
    return line >= 1 && (size_t)line <= lines->count ? lines->at[line - 1] : NULL;
}

// A decorated definition begins at its first decorator.
static bool begins_with_definition(const char *text, const char *qualified_name)
{
    const char *dot = strrchr(qualified_name, '.');
    const char *name = dot ? dot + 1 : qualified_name;
    if (strcmp(name, "<lambda>") == 0)
        name = "lambda";
    if (!is_word(name) || strcmp(name, "__annotate__") == 0)
        return true;
    const char *found = find_word(text, name);
    return found && (found < strchrnul(text, '\n') || text[strspn(text, BLANKS)] == '@');
}

static bool has_code(const char *line)
{
    return line && !is_in(line[strspn(line, BLANKS)], "\n#");
}

// Whether something can begin or end at this column: it is in the line, and not inside a word.
static bool is_edge(const char *line, int64_t column)
{
    if (!line || (size_t)column > strcspn(line, "\n"))
        return false;
    return column == 0 || !is_in(line[column - 1], WORD_CHARACTERS) || !is_in(line[column], WORD_CHARACTERS);
}

static bool has_right_small_int(const struct code_traces *code, const struct cpython_span *span,
                                const char *line)
{
    const char *start = line + span->column;
    size_t digit_count = strspn(start, DIGITS);
    bool is_integer = digit_count && span->line == span->end_line &&
                      (int64_t)digit_count == span->end_column - span->column;
    if (!is_integer || !code->small_int_opcode || span->instruction + 1 >= code->bytecode_size ||
        code->bytecode[span->instruction] != code->small_int_opcode)
        return true;
    return code->bytecode[span->instruction + 1] == strtoul(start, NULL, 10);
}

static bool has_spans(const text_vec *lines, const struct code_traces *code)
{
    struct cpython_span span = {0};
    while (cpython_next_span(&code->lines, &span)) {
        // What the compiler adds by itself has no columns, or those of the line's start.
        if (span.column < 0 || span.end_column <= 1)
            continue;
        const char *line = line_at(lines, span.line);
        if (!is_edge(line, span.column) || !is_edge(line_at(lines, span.end_line), span.end_column) ||
            !has_right_small_int(code, &span, line))
            return false;
    }
    return true;
}

// The compiler makes up names with two underscores, and mangles private ones into such names.
static bool is_from_source(const char *word)
{
    return is_word(word) && !strstr(word, "__") && strcmp(word, "AssertionError") != 0 &&
           strcmp(word, "return") != 0;
}

static bool has_words(const char *text, const struct code_traces *code)
{
    vec_each (name, &code->names)
        if (is_from_source(*name) && !find_word(text, *name))
            return false;
    vec_each (string, &code->strings)
        if (is_from_source(*string) && !strstr(text, *string))
            return false;
    return true;
}

// Reads the numeric literal at `*text`, and moves past it.
static double read_number(const char **text)
{
    char plain[64] = "";
    const char *next = *text;
    bool is_decimal = next[0] != '0' || !is_in(next[1], "xXoObB");
    for (size_t length = 0;
         is_in(*next, WORD_CHARACTERS ".") || (is_decimal && is_in(*next, "+-") && is_in(next[-1], "eE"));
         next++)
        if (*next != '_' && length + 1 < sizeof plain)
            plain[length++] = *next;
    *text = next;
    if (is_decimal || is_in(plain[1], "xX"))
        return strtod(plain, NULL);
    return (double)strtoull(plain + 2, NULL, is_in(plain[1], "oO") ? 8 : 2);
}

// Whether the number that ends at `end` is the left side of an operation on constants, which the compiler
// replaces by its result. `before` is the last character before the number that is not blank.
static bool is_folded(char before, const char *end)
{
    if (before == '~')
        return true;
    const char *operation = end + strspn(end, BLANKS "\n)");
    const char *operand = operation + strspn(operation, "+-*/%&|^<>");
    bool is_comparison = is_in(*operation, "<>") && operation[1] != operation[0];
    if (operand == operation || is_comparison || !is_in(operand[strspn(operand, BLANKS "\n(-.")], DIGITS))
        return false;
    // In `x * 2 + 1` the 2 belongs to the operator on its left.
    bool goes_left = is_in(before, "*/%") && !text_starts_with(operation, "**");
    return !goes_left;
}

static bool has_numbers(const char *text, const struct code_traces *code)
{
    SCOPED(drop_vec) VEC(double) literals = {0};
    char before = '\n';
    for (const char *next = text; *next;) {
        if (is_in(*next, DIGITS) || (*next == '.' && is_in(next[1], DIGITS))) {
            vec_push(&literals, read_number(&next));
            if (is_folded(before, next))
                return true;
        } else {
            size_t word_length = strspn(next, WORD_CHARACTERS);
            next += word_length ? word_length : 1;
        }
        if (!is_in(next[-1], BLANKS))
            before = next[-1];
    }
    // The compiler adds the level of an import, the length of a pattern, and the first line of a class.
    enum { LARGEST_ADDED = 16 };
    bool adds_small_numbers = find_word(text, "import") || find_word(text, "case");
    vec_each (number, &code->numbers) {
        bool is_found = (adds_small_numbers && *number <= LARGEST_ADDED) ||
                        (*number == code->lines.first_line && find_word(text, "class"));
        vec_each (literal, &literals)
            is_found |= *literal == *number;
        if (!is_found)
            return false;
    }
    return true;
}

bool source_matches_code(const char *text, const struct code_traces *code)
{
    SCOPED(drop_vec) text_vec lines = {0};
    for (const char *line = text; *line;) {
        vec_push(&lines, line);
        line = strchrnul(line, '\n');
        line += *line == '\n';
    }
    const char *start = line_at(&lines, code->lines.first_line);
    return start && begins_with_definition(start, code->name) &&
           has_code(line_at(&lines, cpython_line_at(&code->lines, INT32_MAX))) && has_spans(&lines, code) &&
           has_words(start, code) && has_numbers(start, code) && operators_match_code(text, code);
}

uint32_t code_traces_hash(const struct code_traces *code)
{
    uint64_t hash = hash_bytes(0, code->lines.bytes, code->lines.size);
    vec_each (name, &code->names)
        hash = hash_bytes(hash, *name, strlen(*name));
    vec_each (string, &code->strings)
        hash = hash_bytes(hash, *string, strlen(*string));
    vec_each (number, &code->numbers)
        hash = hash_word(hash, double_to_bits(*number));
    const struct cpython_opcodes *opcodes = cpython_opcodes_find(code->lines.minor);
    for (size_t offset = 0; opcodes && offset + CPYTHON_CODE_UNIT <= code->bytecode_size;) {
        struct cpython_instruction instruction;
        if (!cpython_decode_instruction(opcodes, code->bytecode + offset, &instruction))
            return 0;
        hash = hash_word(hash, (uint64_t)instruction.opcode << 8 | instruction.argument);
        offset += instruction.size;
    }
    return (uint32_t)hash | 1;
}
