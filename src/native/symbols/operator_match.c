#include "native/symbols/operator_match.h"

#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "common/cpython/bytecode.h"
#include "common/cpython/traits.h"
#include "native/symbols/python_tokens.h"

#define BINARY_OPERATORS \
    "+ - * / // % ** @ << >> & | ^ += -= *= /= //= %= **= @= <<= >>= &= |= ^= < <= == != > >="
#define KEYWORDS_BEFORE_OPERANDS \
    "and or not in is if elif else while for return yield await assert raise from with lambda except del " \
    "import"

struct placed_instruction {
    struct cpython_instruction decoded;
    struct text_place start, end;
    bool has_columns;
};

struct line_token {
    struct python_token token;
    bool is_unary;
    bool needs_instruction;
    const struct placed_instruction *found_by;
};

struct token_range {
    size_t first, end;
};

struct comparison {
    VEC(struct placed_instruction) instructions;
    int64_t first_line, last_line; // of those
    bool is_whole;                 // all of the code's instructions are known
    bool has_columns;

    // The present logical line, without comments, and the instructions that begin in it.
    VEC(struct line_token) tokens;
    VEC(const struct placed_instruction *) of_line;
    bool has_format_string; // whose operators are no tokens
};

static void comparison_fini(struct comparison *comparison)
{
    vec_fini(&comparison->instructions);
    vec_fini(&comparison->tokens);
    vec_fini(&comparison->of_line);
}

static int compare_places(struct text_place a, struct text_place b)
{
    return a.line != b.line ? COMPARE(a.line, b.line) : COMPARE(a.column, b.column);
}

static void decode_instructions(struct comparison *comparison, const struct code_traces *code)
{
    const struct cpython_opcodes *opcodes = cpython_opcodes_find(code->lines.minor);
    struct cpython_span span = {0};
    size_t offset = 0;
    comparison->first_line = INT64_MAX;
    while (opcodes && offset + CPYTHON_CODE_UNIT <= code->bytecode_size) {
        struct placed_instruction instruction = {0};
        if (!cpython_decode_instruction(opcodes, code->bytecode + offset, &instruction.decoded))
            break;
        while (span.next_instruction <= offset && cpython_next_span(&code->lines, &span)) {
        }
        // What the compiler adds by itself has no columns, or those of the line's start.
        instruction.has_columns = span.next_instruction > offset && span.column >= 0 && span.end_column > 1;
        int64_t line = comparison->has_columns ? span.line : cpython_line_at(&code->lines, (int32_t)offset);
        instruction.start = (struct text_place){line, span.column};
        instruction.end = (struct text_place){span.end_line, span.end_column};
        vec_push(&comparison->instructions, instruction);
        comparison->first_line = MIN(comparison->first_line, line);
        comparison->last_line = MAX(comparison->last_line, line);
        offset += instruction.decoded.size;
    }
    comparison->is_whole = offset >= code->bytecode_size && !code->is_bytecode_cut;
}

static size_t count_tokens(const struct comparison *comparison, const char *choices)
{
    size_t count = 0;
    vec_each (next, &comparison->tokens)
        count += python_token_is(&next->token, choices);
    return count;
}

static bool line_begins_with(const struct comparison *comparison, const char *choices)
{
    return python_token_is(&comparison->tokens.at[0].token, choices);
}

static bool ends_operand(const struct python_token *token)
{
    if (token->kind == TOKEN_SYMBOL)
        return python_token_is(token, ") ] } ...");
    return !python_token_is(token, KEYWORDS_BEFORE_OPERANDS);
}

static bool may_be_constant(const struct python_token *token)
{
    return token->kind != TOKEN_WORD || python_token_is(token, "True False None __debug__");
}

// The compiler works out operations on constants, and turns some uses of `%` on a string into f-strings.
static void classify_operators(struct comparison *comparison)
{
    for (size_t i = 0; i + 1 < comparison->tokens.count; i++) {
        struct line_token *present = &comparison->tokens.at[i];
        const struct python_token *before = i ? &present[-1].token : NULL, *after = &present[1].token;
        if (present->token.kind != TOKEN_SYMBOL)
            continue;
        present->is_unary = !before || !ends_operand(before);
        bool may_be_folded = may_be_constant(after) && (present->is_unary || may_be_constant(before));
        bool is_operator = python_token_is(&present->token, present->is_unary ? "- ~" : BINARY_OPERATORS);
        present->needs_instruction = is_operator && !may_be_folded;
    }
}

// The index of the first token that does not begin before that place. A generated line can have very many.
static size_t first_token_from(const struct comparison *comparison, struct text_place place)
{
    size_t low = 0, high = comparison->tokens.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare_places(comparison->tokens.at[middle].token.start, place) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// The tokens that the instruction can have been compiled from.
static struct token_range tokens_of(const struct comparison *comparison,
                                    const struct placed_instruction *instruction)
{
    if (!instruction->has_columns)
        return (struct token_range){0, comparison->tokens.count};
    return (struct token_range){first_token_from(comparison, instruction->start),
                                first_token_from(comparison, instruction->end)};
}

static bool may_be_copies(const struct placed_instruction *a, const struct placed_instruction *b)
{
    return !a->has_columns || (!compare_places(a->start, b->start) && !compare_places(a->end, b->end));
}

// Inner operations come first in the bytecode, so they have taken their operators by now. The compiler makes
// several copies of some code, such as a `finally` block.
static bool find_operator(struct comparison *comparison, const struct placed_instruction *instruction)
{
    struct line_token *best = NULL;
    bool is_copy = false;
    struct token_range range = tokens_of(comparison, instruction);
    for (size_t i = range.first; i < range.end && !(best && best->needs_instruction); i++) {
        struct line_token *next = &comparison->tokens.at[i];
        if (next->token.kind != TOKEN_SYMBOL || next->is_unary != instruction->decoded.is_unary ||
            !python_token_is(&next->token, instruction->decoded.symbol))
            continue;
        if (next->found_by)
            is_copy |= may_be_copies(instruction, next->found_by);
        else if (!best || next->needs_instruction)
            best = next;
    }
    if (best)
        best->found_by = instruction;
    return best || is_copy;
}

// An operator that is longer or shorter moves all that follows it.
static bool lies_between_tokens(const struct comparison *comparison,
                                const struct placed_instruction *instruction)
{
    struct token_range range = tokens_of(comparison, instruction);
    if (!instruction->has_columns)
        return true;
    if (range.first >= range.end)
        return false;
    const struct line_token *tokens = comparison->tokens.at;
    bool ends_in_later_line = instruction->end.line > tokens[comparison->tokens.count - 1].token.end.line;
    return compare_places(tokens[range.first].token.start, instruction->start) == 0 &&
           (ends_in_later_line || compare_places(tokens[range.end - 1].token.end, instruction->end) == 0);
}

// Whether all of the line was compiled into one code object, unlike a lambda, a comprehension, a definition
// or an annotation. A notebook compiles the statements of a line one by one.
static bool is_plain_line(const struct comparison *comparison)
{
    for (size_t i = 1; i + 1 < comparison->tokens.count; i++) {
        const struct python_token *token = &comparison->tokens.at[i].token;
        if (python_token_is(token, token->depth ? "for" : ": ;"))
            return false;
    }
    return !line_begins_with(comparison, "@ type") && !count_tokens(comparison, "lambda def class");
}

// With columns: no `and` or `or` comes after all that was compiled.
static bool covers_logical_operators(const struct comparison *comparison)
{
    struct text_place end = {0};
    vec_each (instruction, &comparison->of_line)
        if ((*instruction)->has_columns && compare_places((*instruction)->end, end) > 0)
            end = (*instruction)->end;
    vec_each (next, &comparison->tokens)
        if (python_token_is(&next->token, "and or") && end.line &&
            compare_places(next->token.start, end) >= 0)
            return false;
    return true;
}

// Without columns: a single `not` or `or` has an instruction that inverts, and a line with neither has none.
// Assertions and loops test the opposite of their conditions, and two of those words can cancel out.
static bool inverts_as_written(const struct comparison *comparison)
{
    size_t words = count_tokens(comparison, "not or");
    int inversions = 0;
    vec_each (instruction, &comparison->of_line)
        inversions += (*instruction)->decoded.inverts - (*instruction)->decoded.calls_exit;
    return words > 1 || line_begins_with(comparison, "assert while") || (inversions > 0) == (words == 1);
}

static bool line_matches(struct comparison *comparison)
{
    // A pattern is compiled to comparisons that it does not spell out.
    if (line_begins_with(comparison, "case match"))
        return true;
    classify_operators(comparison);
    vec_each (instruction, &comparison->of_line) {
        bool is_found = !(*instruction)->decoded.symbol || find_operator(comparison, *instruction);
        if (!comparison->has_format_string && !(is_found && lies_between_tokens(comparison, *instruction)))
            return false;
    }
    if (!comparison->is_whole || comparison->has_format_string || !is_plain_line(comparison))
        return true;
    vec_each (next, &comparison->tokens)
        if (next->needs_instruction && !next->found_by)
            return false;
    return comparison->has_columns ? covers_logical_operators(comparison) : inverts_as_written(comparison);
}

// Fails at the end of the text. The line may have no tokens.
static bool read_line(struct comparison *comparison, struct python_tokenizer *tokenizer)
{
    comparison->tokens.count = 0;
    comparison->has_format_string = false;
    for (struct python_token token; python_next_token(tokenizer, &token);) {
        if (token.kind == TOKEN_END_OF_LINE)
            return true;
        if (token.kind != TOKEN_COMMENT)
            vec_push(&comparison->tokens, {.token = token});
        comparison->has_format_string |= token.kind == TOKEN_FORMAT_STRING;
    }
    return comparison->tokens.count > 0;
}

// Returns whether there are any.
static bool find_instructions_of_line(struct comparison *comparison)
{
    comparison->of_line.count = 0;
    int64_t first = comparison->tokens.at[0].token.start.line;
    int64_t last = comparison->tokens.at[comparison->tokens.count - 1].token.end.line;
    if (last < comparison->first_line)
        return false;
    vec_each (instruction, &comparison->instructions)
        if (instruction->start.line >= first && instruction->start.line <= last)
            vec_push(&comparison->of_line, instruction);
    return comparison->of_line.count > 0;
}

bool operators_match_code(const char *text, const struct code_traces *code)
{
    // The compiler makes this function of the annotations around it, and adds comparisons of its own.
    if (text_ends_with(code->name, "__annotate__"))
        return true;
    SCOPED(comparison_fini)
    struct comparison comparison = {.has_columns =
                                        cpython_has_trait(code->lines.minor, CPYTHON_HAS_LOCATION_TABLE)};
    decode_instructions(&comparison, code);
    struct python_tokenizer tokenizer = python_tokenizer_at_start(text);
    while (tokenizer.place.line <= comparison.last_line && read_line(&comparison, &tokenizer))
        if (comparison.tokens.count && find_instructions_of_line(&comparison) && !line_matches(&comparison))
            return false;
    return true;
}
