// Every repetition in these patterns is possessive, bounded, or stopped by what begins the next match. No
// part of a text is therefore read more than a fixed number of times. The first group is always the value.
#include "store/secrets/search.h"

#include "common/base/numbers.h"
#include "store/secrets/assignment.h"
#include "store/secrets/code_patterns.h"
#include "store/secrets/suspicion.h"

enum { LONGEST_SEARCHED_VALUE = 200 };

// ---- Shapes

// In a string, a token may directly follow an escape such as \n.
#define TOKEN_START "(?:(?<![A-Za-z0-9_\\\\-])|(?<=\\\\[nrt])|(?<=/bot))"
// The rest of an argument: of a command line, or of a command within a text.
#define ARGUMENT "(?|(?<=\\0|\\0-[a-z])([^\\0]++)|'([^'\\0\\n]++)'|\"([^\"\\0\\n]++)\"|([^\\s\\0\"'\\\\]++))"
#define LATER_OPTION "(?=[ \\0])[^\\n|;&]{0,300}?[ \\0]"

static const struct {
    const char *pattern;
    enum suspicion suspicion; // the lower this is, the more the value must look like a secret
} shapes[] = {
    // A password in a URL, which people also write with a bare @ or /. A port or an image's tag is none.
    {"://[^\\s\\0/:\"'\\[]*+:(?!\\d{1,5}+(?:[/,']|[?#][^\\s\\0@=/]{0,128}+[=/]))"
     "(?|([^\\s\\0/\"]+)@|(?![{$%])([^\\s\\0@\"']{1,128}+)@)(?!sha256:)",
     SUSPICION_CERTAIN},
    // The same as Go's driver for MySQL writes it.
    {"(?<=\\w):(?!//)([^\\s\\0\"']{1,128}?)@(?:tcp6?|unix)\\(", SUSPICION_CERTAIN},
    {"(?i)identified (?:with \\w{1,40}+ )?by \\\\?'([^'\\s\\0\\\\][^'\\n\\0\\\\]*+)\\\\?'",
     SUSPICION_CERTAIN},
    // A token in the place of a URL's user.
    {"://([\\w-]{20,}+)(?::[\\w-]*+)?@", SUSPICION_SLIGHT},
    {"(?:hooks\\.slack\\.com/services|discord\\.com/api/webhooks)/([\\w/-]{20,}+)", SUSPICION_CERTAIN},
    {"(?i)authorization[\\\\\"'\\]:=, ]{1,8}(?:basic|bearer|token|bot) ++([\\w.~+/=-]{4,}+)",
     SUSPICION_CERTAIN},
    {"Bearer ++([\\w.~+/=-]++)", SUSPICION_FAIR},
    // A private key, which may be written as several strings, or be cut off.
    {"PRIVATE KEY(?: BLOCK)?-----(?=[^-]{0,200}?[A-Za-z0-9+/]{40}|\\s*+Proc-Type)"
     "(?|((?:[\\w+/=\\s:,\"'#]|\\\\[nr\\n]|-(?!----))++)-----END|((?:[A-Za-z0-9+/=\\s]|\\\\[nr])++))",
     SUSPICION_CERTAIN},
    {TOKEN_START "("
                 "(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])"                  // AWS
                 "|AIza[\\w-]{35,}+|ya29\\.[\\w-]{30,}+|GOCSPX-[\\w-]{24,}+" // Google
                 "|gh[pousr]_[A-Za-z0-9]{30,}+|github_pat_\\w{40,}+"         // GitHub
                 "|gl(?:pat|rt|dt)-[\\w-]{20,}+"                             // GitLab
                 "|(?:hf|api_org)_[A-Za-z0-9]{30,}+"                         // Hugging Face
                 "|sk-(?:proj|ant|svcacct|admin|or)-[\\w-]{20,}+"        // OpenAI, Anthropic and OpenRouter
                 "|sk-[A-Za-z0-9]{20,}+"                                 // OpenAI and others
                 "|(?:gsk_|r8_|xai-|npm_|dop_v1_|dapi)[A-Za-z0-9]{32,}+" // other services
                 "|nvapi-[\\w-]{40,}+|wandb_v1_\\w{40,}+"                // NVIDIA, and Weights & Biases
                 "|(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}+"      // Stripe
                 "|(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{16,}+"              // Slack
                 "|SG\\.[\\w-]{20,}+\\.[\\w-]{40,}+"                     // SendGrid
                 "|pypi-AgE[\\w-]{40,}+|hv[sb]\\.[\\w-]{24,}+"           // PyPI and Vault
                 "|eyJ[\\w-]{8,}+\\.eyJ[\\w-]{8,}+\\.[\\w-]*+"           // a JSON Web Token
                 ")",
     SUSPICION_CERTAIN},
    // The user and password of an HTTP client.
    {"(?:auth ?= ?|(?:Basic|Digest)Auth)\\([^,()\\n]{1,80}+, ?(?|\"([^\"\\n]++)\"|'([^'\\n]++)')\\)",
     SUSPICION_CERTAIN},
    // These programs take a password by an option of one letter.
    {"sshpass[ \\0]-p[ \\0]?" ARGUMENT, SUSPICION_CERTAIN},
    {"(?:mysql|mariadb)[a-z-]{0,12}+" LATER_OPTION "-p" ARGUMENT, SUSPICION_CERTAIN},
    {"redis-cli" LATER_OPTION "-a[ \\0]" ARGUMENT, SUSPICION_CERTAIN},
    {"(?:(?:docker|podman|az)[ \\0]login|mongo(?:sh|dump|restore))" LATER_OPTION "-p[ \\0]" ARGUMENT,
     SUSPICION_CERTAIN},
    {"curl" LATER_OPTION "(?:-[uU]|--user|--proxy-user)[ \\0]?[\"']?[\\w.@-]{0,128}+:([^\\s\\0\"'\\\\]++)",
     SUSPICION_CERTAIN},
    {"wandb[ \\0]login[ \\0](?:--relogin[ \\0])?([\\w-]++)", SUSPICION_SLIGHT},
};

void search_shapes(struct matcher *matcher, struct slice text, slice_vec *found)
{
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct regex_match match = {.whole.end = text.start};
        while (matcher_find(matcher, shapes[i].pattern, text, match.whole.end, &match))
            if (suspicion_is_confirmed(matcher, shapes[i].suspicion, match.first_group))
                vec_push(found, match.first_group);
    }
}

// ---- Names and their values

// One way to give a name a value. Its pattern is tried where a suspect name begins.
struct form {
    const char *pattern;
    enum {
        FORM_CLEAR,
        FORM_LIKELY,    // a description may have this form too, so the value must be one word
        FORM_AMBIGUOUS, // ordinary text has this form too, so the name counts for less
    } clarity;
};

// Returns the match of the first form that fits, or one of NULLs. `*is_secret` says whether its value was
// added.
static struct regex_match take_value(struct matcher *matcher, const struct form *forms, struct slice text,
                                     struct slice name, slice_vec *found, bool *is_secret)
{
    enum suspicion suspicion = suspicion_of_name(matcher, name);
    struct regex_match match;
    *is_secret = false;
    for (const struct form *form = forms; suspicion != SUSPICION_NONE && form->pattern; form++) {
        if (!matcher_find(matcher, form->pattern, text, name.start, &match))
            continue;
        if (form->clarity == FORM_LIKELY)
            suspicion = suspicion >= SUSPICION_STRONG ? SUSPICION_STRONG : SUSPICION_SLIGHT;
        else if (form->clarity == FORM_AMBIGUOUS)
            suspicion = suspicion >= SUSPICION_STRONG ? SUSPICION_FAIR : SUSPICION_SLIGHT;
        *is_secret = suspicion_is_confirmed(matcher, suspicion, match.first_group);
        if (*is_secret)
            vec_push(found, match.first_group);
        return match;
    }
    return (struct regex_match){0};
}

#define NAME "[\\w.-]++"
#define OPTION "-" NAME
#define NO_OPTION "(?!--[a-z]|-[A-Za-z](?![^\\s\\0]))"
// The last two are for text that is itself inside a string.
#define QUOTED \
    "[bru]?(?|\"((?:[^\"\\\\\\n\\0]|\\\\[^\\0])*+)\"" \
    "|'((?:[^'\\\\\\n\\0]|\\\\[^\\0])*+)'" \
    "|\\\\++\"((?:[^\"\\\\\\n\\0]|\\\\++(?!\"))*+)\\\\++\"" \
    "|\\\\++'((?:[^'\\\\\\n\\0]|\\\\++(?!'))*+)\\\\++')"
// A call or a subscript. Its bracket is closed, or what is in it goes on in quotes or on the next line. No
// `name=` follows a call after a mere space.
#define CALL \
    "[\\w.]{0,80}+[(\\[](?![^\\s\\0]{1,80}+(?<![,;]) \\w{1,40}+=)" \
    "(?:[\"'\\n]|[^\\n\\0]{0,200}?(?:[)\\]](?!\\w)|,\\n))"
// A value without quotes is no call and no subscript. A comma or a bracket ends it only before something new.
#define BARE \
    "(?!" CALL "|=)" \
    "((?:[^\\s\\0\"'`&;,)\\\\]|\\\\\\\\|[,)](?![\\w.-]{1,80}+=|[\\s\\0\"'`,.:;)]|\\z))++)"
// Hydra puts plus signs before a name. What follows `sh -c` or `python -c` is a whole program.
#define WHOLE_WORD "(?<=\\0|\\0\\+|\\0\\+\\+)(?<!\\0-c\\0|\\0-[a-z]c\\0)"

static const struct form forms_in_text[] = {
    {"\\G" OPTION "\\0" NO_OPTION "([^\\0]*+)", FORM_CLEAR},
    {"\\G" WHOLE_WORD NAME "=([^\\0]*+)", FORM_CLEAR},
    {"\\G" NAME "(?:\\\\?[\"']\\]?)? {0,40}+[:=] {0,40}+" QUOTED, FORM_CLEAR},
    {"\\G" OPTION " ++" QUOTED, FORM_CLEAR},
    {"\\G(?i:password) ++(?=\\\\*+'[^\\s,.])" QUOTED, FORM_CLEAR}, // as in SQL
    {"\\G(?<=\\(|, )" NAME "=([A-Za-z_][\\w.]*+)(?=[,)])",
     FORM_AMBIGUOUS}, // as in a call that a comment quotes
    {"\\G" NAME "=" BARE, FORM_CLEAR},
    {"\\G" OPTION " ++" NO_OPTION "(?![A-Z_]++(?![^\\s\\]`]))" BARE,
     FORM_CLEAR}, // but not --key KEY, as in a usage
    // A whole line of YAML or of an HTTP header, unless it gives a type as a docstring does.
    {"\\G(?<![\\w,] )" NAME ": ++(?!(?:str|string|bytes|bool|int|Any|SecretStr)\\b|\\w++\\[|[|>])"
     "([^\\s\\0\"'`\\\\]++)(?<![,:])(?= *+(?:[\\r\\n\\0\"']|\\\\[rn]|\\z)| ++#)",
     FORM_LIKELY},
    {"\\G" NAME "(?:: ++| ++= ++|\\0)" BARE, FORM_AMBIGUOUS},
    {0},
};

void search_text(struct matcher *matcher, struct slice text, slice_vec *found)
{
    static const char suspect_name[] = "(?<![\\w.-])(?=[\\w.-]*?" SUSPECT_WORDS ")" NAME;
    struct regex_match name;
    for (const char *from = text.start; matcher_find(matcher, suspect_name, text, from, &name);) {
        bool is_secret;
        struct regex_match value = take_value(matcher, forms_in_text, text, name.whole, found, &is_secret);
        // A value that is no secret may have one inside. Looking into long ones would take quadratic time.
        bool is_long = value.whole.end - value.whole.start > LONGEST_SEARCHED_VALUE;
        from = is_secret || is_long ? value.whole.end : name.whole.end;
    }
}

// These are the forms that are no assignment.
static const struct form forms_in_code[] = {
    {"\\G(?<=define )\\w++[ \\t]++" LITERAL, FORM_CLEAR},
    {"\\G\\w++ ?[=!]= ?" LITERAL, FORM_AMBIGUOUS},
    {0},
};

// For a name that is a string.
static const struct form forms_of_keys[] = {
    {"\\G(?<=env\\(.|get\\(.|setdefault\\(.|config\\(.)" NAME "[\"']," GAP "(?:default=)?" LITERAL,
     FORM_CLEAR},
    {"\\G" OPTION "[\"'],[^()]{0,200}?default=" LITERAL, FORM_CLEAR},
    {"\\G" OPTION "[\"']," GAP "(?![\"'](?:--|-[A-Za-z_-]{0,12}+[\"']))" LITERAL, FORM_CLEAR},
    {0},
};

// Python and C join strings that follow each other.
static void take_continuations(struct matcher *matcher, struct slice code, const char *from, slice_vec *found)
{
    static const char continuation[] = "\\G" GAP "(?!\"\"\"|''')" LITERAL;
    struct regex_match next = {.whole.end = from};
    while (matcher_find(matcher, continuation, code, next.whole.end, &next))
        if (suspicion_is_confirmed(matcher, SUSPICION_CERTAIN, next.first_group))
            vec_push(found, next.first_group);
}

static void take_value_in_code(struct matcher *matcher, const struct form *forms, struct slice code,
                               struct slice name, slice_vec *found)
{
    assignment_search(matcher, code, name, found);
    bool is_secret;
    struct regex_match value = take_value(matcher, forms, code, name, found, &is_secret);
    if (is_secret)
        take_continuations(matcher, code, value.whole.end, found);
}

void search_code(struct matcher *matcher, struct slice code, slice_vec *found)
{
    // The first group is the text of a string or a comment, and the second a name.
    static const char next_piece[] = "(?|" STRING "|" COMMENT ")"
                                     "|(?<!\\w)(?=\\w*?" SUSPECT_WORDS ")(\\w++)";
    struct regex_match piece = {.whole.end = code.start};
    while (matcher_find(matcher, next_piece, code, piece.whole.end, &piece)) {
        struct slice text = piece.first_group, name = piece.second_group;
        if (name.start)
            take_value_in_code(matcher, forms_in_code, code, name, found);
        else if (!matcher_test(matcher, SUSPECT_WORDS, text))
            continue;
        else if (matcher_test(matcher, "^" NAME "\\z", text))
            take_value_in_code(matcher, forms_of_keys, code, text, found);
        else
            search_text(matcher, text, found);
    }
}
