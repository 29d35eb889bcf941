#include "store/secrets/assignment.h"

#include "common/base/numbers.h"
#include "store/secrets/code_patterns.h"
#include "store/secrets/suspicion.h"

// An assignment inside another is read again for its own name. These bound how often that can happen, and so
// keep the time linear.
enum { MOST_BRACKETS = 8, MOST_CHAINED = 4, LONGEST_TUPLE = 300 };

enum bracket_kind {
    BRACKET_VALUES,     // a list, a tuple or plain parentheses
    BRACKET_DICTIONARY, // or a set
    BRACKET_WRAPPER,    // a call that returns its first argument in another form
    BRACKET_GETENV,     // a call that returns its second argument if it finds nothing under the first
    BRACKET_LOOKUP,     // the same, but the second argument may be a key too
    BRACKET_OTHER,      // any other call, or a subscript
};

struct bracket {
    enum bracket_kind kind;
    enum suspicion suspicion; // how strongly a value in here is suspected of being a secret
    int item;                 // how many commas it has had
    struct slice keyword;     // of the present argument, if it has one
    bool is_in_condition;
};

struct reading {
    struct matcher *matcher;
    struct slice code;
    slice_vec *found;
    bool name_is_plural;
    int own_item; // the name's position in a tuple of targets; otherwise 0
    bool spans_lines;

    struct bracket brackets[MOST_BRACKETS]; // the first stands for the whole expression
    int depth, chained;
    bool has_question_mark, previous_is_secret;
    struct slice previous; // the token before this one
};

static bool token_is(struct slice token, const char *text)
{
    size_t length = strlen(text);
    return token.start && (size_t)(token.end - token.start) == length && !memcmp(token.start, text, length);
}

static bool previous_matches(const struct reading *reading, const char *pattern)
{
    return reading->previous.start && matcher_test(reading->matcher, pattern, reading->previous);
}

// How likely it is that what comes next becomes the name's value.
static enum suspicion suspicion_here(const struct reading *reading)
{
    const struct bracket *bracket = &reading->brackets[reading->depth];
    if (bracket->is_in_condition || (reading->depth == 0 && bracket->item != reading->own_item))
        return SUSPICION_NONE;
    if (bracket->kind == BRACKET_VALUES || bracket->kind == BRACKET_DICTIONARY)
        return bracket->suspicion;

    int returned_item = bracket->kind == BRACKET_WRAPPER ? 0 : 1;
    bool is_returned = bracket->keyword.start
                           ? token_is(bracket->keyword, "default") || token_is(bracket->keyword, "fallback")
                           : bracket->kind != BRACKET_OTHER && bracket->item == returned_item;
    if (is_returned)
        return bracket->suspicion;
    return bracket->suspicion >= SUSPICION_STRONG ? SUSPICION_SLIGHT : SUSPICION_NONE;
}

static enum bracket_kind kind_of_bracket(const struct reading *reading, char opener)
{
    static const char operand[] = "^(?!(?:or|and|else|if|in|not)\\z).*[\\w)\\]\"']\\z";
    if (opener == '{')
        return BRACKET_DICTIONARY;
    if (!previous_matches(reading, operand))
        return BRACKET_VALUES;
    if (opener == '[')
        return BRACKET_OTHER;
    if (previous_matches(reading, "(?:^|\\.)(?:getenv|environ\\.\\w++|env(?:\\.str)?)\\z"))
        return BRACKET_GETENV;
    if (previous_matches(reading, "(?:^|\\.)(?:get|pop|setdefault|config)\\z"))
        return BRACKET_LOOKUP;
    if (previous_matches(reading, "(?:^|\\.)(?:Secret(?:Str|Bytes)?|Field|b64(?:de|en)code|quote(?:_plus)?|"
                                  "str|bytes|list|tuple|set|frozenset)\\z"))
        return BRACKET_WRAPPER;
    return BRACKET_OTHER;
}

static void open_bracket(struct reading *reading, char opener)
{
    struct bracket opened = {.kind = kind_of_bracket(reading, opener), .suspicion = suspicion_here(reading)};
    // Under `passwords` a dictionary holds passwords. Under `password` it more often describes one.
    if (opened.kind == BRACKET_DICTIONARY && !reading->name_is_plural)
        opened.suspicion = MIN(opened.suspicion, SUSPICION_FAIR);
    reading->depth++;
    reading->brackets[reading->depth] = opened;
}

// Returns whether the token is a string and a secret.
static bool take_string(struct reading *reading, struct slice token)
{
    static const char uncompared_literal[] = "\\G" LITERAL "(?! ?(?:[=!]=|in |not in ))";
    static const char before_value[] = "^(?:[(\\[{,:=?]|or|and|else)\\z";
    struct matcher *matcher = reading->matcher;
    struct regex_match literal, colon;
    if (!matcher_find(matcher, uncompared_literal, reading->code, token.start, &literal))
        return false;

    enum bracket_kind kind = reading->brackets[reading->depth].kind;
    bool is_key =
        (kind == BRACKET_DICTIONARY && matcher_find(matcher, "\\G ?:", reading->code, token.end, &colon)) ||
        (kind == BRACKET_LOOKUP && suspicion_of_name(matcher, literal.first_group) >= SUSPICION_FAIR);
    bool is_value = !reading->previous.start || previous_matches(reading, before_value);
    // Python and C join strings that follow each other.
    enum suspicion suspicion = reading->previous_is_secret ? SUSPICION_CERTAIN
                               : is_value                  ? suspicion_here(reading)
                                                           : SUSPICION_NONE;
    if (is_key || !suspicion_is_confirmed(matcher, suspicion, literal.first_group))
        return false;
    vec_push(reading->found, literal.first_group);
    return true;
}

// Returns whether the expression goes on.
static bool follow_structure(struct reading *reading, struct slice token)
{
    struct bracket *bracket = &reading->brackets[reading->depth];
    bool is_outermost = reading->depth == 0;
    if (token_is(token, "(") || token_is(token, "[") || token_is(token, "{")) {
        if (reading->depth + 1 == MOST_BRACKETS)
            return false;
        open_bracket(reading, *token.start);
    } else if (token_is(token, ")") || token_is(token, "]") || token_is(token, "}")) {
        return reading->depth-- > 0;
    } else if (token_is(token, ",")) {
        *bracket = (struct bracket){.kind = bracket->kind, bracket->suspicion, bracket->item + 1};
        return !is_outermost || bracket->item <= reading->own_item;
    } else if (token_is(token, "if") || token_is(token, "for") || token_is(token, "else")) {
        bracket->is_in_condition = !token_is(token, "else");
    } else if (token_is(token, "?")) {
        reading->has_question_mark = true;
    } else if (is_outermost && (token_is(token, "=") || token_is(token, ":"))) {
        if (token_is(token, ":") && !reading->has_question_mark)
            return false;
        reading->chained++;
        return reading->chained < MOST_CHAINED;
    } else if (token_is(token, "=")) {
        bracket->keyword = reading->previous;
    }
    return !token_is(token, ";");
}

static void read_expression(struct reading *reading, const char *from)
{
    // The first group is a string's text and the second a comment's. A line that begins with a string or with
    // `or` continues the one before.
    static const char next_token[] = "[bBrRuUfF]{0,2}" STRING "|" COMMENT "|[\\w.]++|[=!<>]=|[^\\s\\\\]"
                                     "|(?<!\\\\|\\\\\\r)\\n(?![ \\t]{0,200}+(?:or |[\"'](?!\"\"|'')))";
    struct regex_match token = {.whole.end = from};
    while (matcher_find(reading->matcher, next_token, reading->code, token.whole.end, &token)) {
        bool ends_line = token_is(token.whole, "\n");
        if (ends_line && reading->previous.start && reading->depth == 0 && !reading->spans_lines)
            return;
        if (ends_line || token.second_group.start)
            continue;
        reading->previous_is_secret = token.first_group.start && take_string(reading, token.whole);
        if (!follow_structure(reading, token.whole))
            return;
        reading->previous = token.whole;
    }
}

// For `user, password = "me", "X"`, returns where the first value begins. Otherwise returns NULL.
static const char *find_tuple(struct reading *reading, struct slice name)
{
    static const char targets_before[] = "^[ \\t]*+\\(?(?:[\\w.]++, ?)*+[\\w.]*+\\z";
    // In a call, another keyword would follow the first value.
    static const char rest[] = "^((?:, ?[\\w.]++){0,8}+)\\)? *+= *+([(\\[]?)"
                               "(?=\\s*+(?:\"(?:\\\\.|[^\"\\n])*+\"|'(?:\\\\.|[^'\\n])*+'|"
                               "[^,\\n\"'()[\\]]|\\([^()]*+\\)|\\[[^][]*+\\])++,"
                               "(?!\\s*+(?:\\w++ *+[=:]|[)*#])))";
    struct slice before = {name.start, name.start};
    int commas = 0;
    while (before.start > reading->code.start && before.end - before.start < LONGEST_TUPLE &&
           !strchr("\n;", before.start[-1]))
        commas += *--before.start == ',';
    struct slice after = {name.end, name.end + MIN(reading->code.end - name.end, LONGEST_TUPLE)};
    struct regex_match match;
    if ((!commas && !token_is((struct slice){after.start, MIN(after.start + 1, after.end)}, ",")) ||
        !matcher_test(reading->matcher, targets_before, before) ||
        !matcher_find(reading->matcher, rest, after, after.start, &match))
        return NULL;
    reading->own_item = commas;
    reading->spans_lines = match.second_group.end > match.second_group.start;
    return match.whole.end;
}

// Returns where the name's value begins, or NULL if it is given none.
static const char *find_value(struct reading *reading, struct slice name)
{
    // The first is for a key. The second allows for an annotation, or for the size of an array in C.
    static const char sign[] = "\\G(?:[\"'](?: ?:|\\] ?=)"
                               "|(?: ?: ?[\\w.\\[\\]| ]{1,80}+| ?\\[\\w{0,40}+\\])?[ \\t]{0,80}+:?=)(?!=)";
    const char *tuple = find_tuple(reading, name);
    struct regex_match match;
    if (tuple)
        return tuple;
    return matcher_find(reading->matcher, sign, reading->code, name.end, &match) ? match.whole.end : NULL;
}

void assignment_search(struct matcher *matcher, struct slice code, struct slice name, slice_vec *found)
{
    struct reading reading = {.matcher = matcher, .code = code, .found = found};
    const char *value = find_value(&reading, name);
    if (!value)
        return;
    reading.brackets[0].suspicion = suspicion_of_name(matcher, name);
    reading.name_is_plural = matcher_test(matcher, "(?i)[^s]s\\z", name);
    if (reading.brackets[0].suspicion != SUSPICION_NONE)
        read_expression(&reading, value);
}
