#include "record/origins/python_command.h"

#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/base/text.h"

static const char *next_word(const char *word)
{
    return word + strlen(word) + 1;
}

// Python's options end at a script, at -m or at -c. Those of one letter can be joined, as in -uc.
static const char *find_text(const char *arguments, const char *end)
{
    for (const char *word = next_word(arguments); word < end && *word == '-'; word = next_word(word)) {
        if (word[1] == '-')
            continue;
        const char *letter = strpbrk(word, "cmQWX"); // these take a value
        if (!letter)
            continue;
        const char *value = letter[1] ? letter + 1 : next_word(word);
        if (*letter == 'm' || value >= end)
            return NULL;
        if (*letter == 'c')
            return value;
        word = value;
    }
    return NULL;
}

// These are known even if plait has not seen who started the process. The last is execnet's, under
// pytest-xdist.
static bool is_known_bootstrap(const char *text)
{
    static const char *const patterns[] = {
        "*from multiprocessing.spawn import *", "*from multiprocessing.forkserver import *",
        "from *_tracker import main*", "import sys;exec(eval(sys.stdin.readline()))"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (text_matches(patterns[i], text))
            return true;
    return false;
}

// A bootstrap only imports something and calls it, so it has no functions or loops of its own.
static bool has_code_of_its_own(const char *text)
{
    static const char *const keywords[] = {"def ", "lambda", "for ", "while "};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (strstr(text, keywords[i]))
            return true;
    return false;
}

struct python_command python_command_find(const char *arguments, size_t size, bool is_started_by_python)
{
    const char *text = size ? find_text(arguments, arguments + size) : NULL;
    if (!text)
        return (struct python_command){0};
    bool only_hands_over = is_started_by_python && !has_code_of_its_own(text);
    bool is_bootstrap = only_hands_over || is_known_bootstrap(text);
    // Each worker's bootstrap has other numbers in it, but they need not be told apart.
    uint64_t identity = is_bootstrap ? 1 : hash_bytes(0, text, strlen(text));
    return (struct python_command){.text = text, .is_bootstrap = is_bootstrap, .identity = identity};
}
