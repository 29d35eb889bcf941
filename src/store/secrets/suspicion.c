#include "store/secrets/suspicion.h"

#include "common/base/numbers.h"

// Words in a name are set apart by punctuation or by a capital.
#define WORD_START "(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
#define WORD_END "(?![a-z]|(?<=[A-Z])[A-Z])"
#define JOINT "[_.-]?"
#define NAME_END JOINT "\\d*+$"
#define ABOUT_A_SECRET \
    "(?i:(?:file|filename|path|dir|directory|location|url|uri|endpoint|name|id|arn|ref|env|var|variable|" \
    "stdin|fd|" \
    "command|cmd|field|column|attr|attribute|param|parameter|arg|option|flag|header|prefix|suffix|prompt|" \
    "label|" \
    "text|message|msg|help|hint|error|title|template|form|input|pattern|regex|re|format|char|character|" \
    "alphabet|" \
    "len|length|size|min|max|count|type|kind|mode|method|scheme|algorithm|encoding|hasher|class|manager|" \
    "mgr|" \
    "backend|provider|source|policy|validator|reset|change|required|enabled|timeout|ttl|lifetime|" \
    "expire|expiry|expiration|version)s?)"

// The first that matches counts.
static const struct {
    const char *pattern;
    enum suspicion suspicion;
} names[] = {
    {"(?i)public" JOINT "key(?:" JOINT "token)?$", SUSPICION_NONE},
    // These are switches, so what follows them is something else.
    {"^(?i)--(?:no|ask|use|with|without|prompt|show|require)[_-]", SUSPICION_SLIGHT},
    // These are the tokens of a language model or a parser.
    {WORD_START
     "(?i:(?:pad|padding|[bes]o[stdf]|unk|unknown|cls|sep|mask|start|begin|end|stop|special|next|last|"
     "first|prev|cur|current|new|per|max|min|image|img|video|audio|prefix|suffix|middle|blank|"
     "lang|placeholder|delimiter)" JOINT "token)$",
     SUSPICION_SLIGHT},
    // The shell keeps the working directory in these, and ODBC a password in the first.
    {"^(?:OLD)?PWD$", SUSPICION_FAIR},
    {"(?i)(?:passwords?|passwd|pass" JOINT "phrases?|pwd|secret|secret" JOINT "key" JOINT
     "base|requirepass|storepass)" NAME_END,
     SUSPICION_CERTAIN},
    {"(?i)(?:secret|api|access|private|account|auth|signing|encryption|master|license|subscription|"
     "wandb)" JOINT "key" NAME_END,
     SUSPICION_CERTAIN},
    {"(?i)(?:(?:secret|api|private)" JOINT "keys|(?:api|auth|access|refresh|bearer)" JOINT "tokens)$",
     SUSPICION_STRONG},
    {"(?i)(?:^--?|api|auth|access|refresh|bearer|session|secret|security|private|admin|bot|app|ci|job|hf|hub|"
     "gh|"
     "gitlab|slack|discord|telegram|vault|pypi|npm|jupyter|identityprovider)" JOINT "token" NAME_END,
     SUSPICION_CERTAIN},
    {"(?i)(?:^--?|db|database|pg|sql|redis|mail|smtp|ftp|ssh|proxy|user|admin|root)" JOINT "(?:pass|pw)$",
     SUSPICION_CERTAIN},
    {"(?i:token)" NAME_END, SUSPICION_FAIR},
    {WORD_START "(?i:^pass|^pw|auth|authorization|credentials?|cookie|secrets)$", SUSPICION_FAIR},
    // A word after these says whose secret it is, unless it says that this is something about the secret.
    {"^(?!.*" WORD_START ABOUT_A_SECRET WORD_END ").{0,80}?" WORD_START
     "(?i:passwords?|passwd|passphrase|(?:api|secret)" JOINT "key|client" JOINT "secret|"
     "(?:api|auth|access|hf)" JOINT "token)(?:[_-]|(?<=[a-z])(?=[A-Z]))[\\w-]++$",
     SUSPICION_STRONG},
    {WORD_START "(?i:secret|token)[_.-](?i:prod|production|dev|test|staging|old|new|"
                "value|b64|base64)$",
     SUSPICION_FAIR},
    {WORD_START "(?i:passwords?|passwd|pass|secrets?|token|keys?|apikey|auth|sig|signature)" WORD_END,
     SUSPICION_SLIGHT},
};

// Placeholders stand for a value that is somewhere else, or say that there is none.
static const char placeholder[] = "^(?:\\s*+"
                                  "|(?i:none|null|true|false)"
                                  "|\\*{3}\\s*+|\\.{3}"
                                  "|\\$[A-Z_][A-Z_0-9]*+|\\$?\\{[\\w.\\[\\]()'\"!: -]*+\\}|\\$\\([^()]*+\\)"
                                  "|(?::?%(?:\\(\\w++\\))?[srd])++|\\?"
                                  "|[A-Z_]{1,60}_(?:TOKEN|KEY|PASSWORD|SECRET)"
                                  "|<[A-Za-z_|/ -]*+>\\]?"
                                  ")\\z";

// Twenty or more characters of base64 or hex, with sixteen in a row that mix digits and letters.
static const char random_text[] =
    "^(?![./][a-z./]{3})(?=[\\w+/=~-]{20,}+\\z)"
    ".*?(?<![A-Za-z0-9+/])(?=[A-Za-z+/]*+\\d)(?=[\\d+/]*+[A-Za-z])[A-Za-z0-9+/]{16}";

// One word that is no path and no special token. It mixes digits and letters, or is longer than words are.
static const char unlike_a_word[] = "^(?![<\\[{%/~]|\\.\\.?/)(?=\\S{7,}+\\z)"
                                    "(?:(?=\\D*+\\d)(?=[^A-Za-z]*+[A-Za-z])|[A-Za-z0-9-]{16,}+\\z)";

// One word that is no path, and does not name a secret as the name of a field or a setting would.
static const char one_word[] =
    "^(?![/~]|\\.\\.?/)(?!(?i)(?=[a-z_.-]++\\z).*?(?:password|api.?key|token))\\S++\\z";

enum suspicion suspicion_of_name(struct matcher *matcher, struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (matcher_test(matcher, names[i].pattern, name))
            return names[i].suspicion;
    return SUSPICION_NONE;
}

bool suspicion_is_confirmed(struct matcher *matcher, enum suspicion suspicion, struct slice value)
{
    if (suspicion == SUSPICION_NONE || matcher_test(matcher, placeholder, value))
        return false;
    return suspicion == SUSPICION_CERTAIN || matcher_test(matcher, random_text, value) ||
           (suspicion == SUSPICION_STRONG && matcher_test(matcher, one_word, value)) ||
           (suspicion == SUSPICION_FAIR && matcher_test(matcher, unlike_a_word, value));
}
