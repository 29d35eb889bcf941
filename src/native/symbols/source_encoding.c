#include "native/symbols/source_encoding.h"

#include <iconv.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/text.h"

#define BLANKS " \t\f"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

// The names in Python's `encodings` package that iconv lacks, or takes for something else. They are
// patterns, in lower case and with dashes, and the first that matches counts.
static const struct {
    const char *iconv_name, *python_names[10];
} spellings[] = {
    // Python's tokenizer allows any suffix after these, since Emacs writes "latin-1-unix".
    {"UTF-8", {"utf-8-*"}},
    {"ISO-8859-1", {"latin-1", "latin-1-*", "iso-latin-1", "iso-latin-1-*", "iso-8859-1-*"}},
    {"ISO-8859-1", {"latin", "8859", "iso8859"}},
    {"ISO-8859-7", {"elot-928"}},
    {"ISO-8859-8", {"iso-8859-8-?"}},
    {"ISO-8859-11", {"thai"}},
    {"ISO-8859-15", {"l9"}},
    // iconv's own Shift JIS has a yen sign in the place of the backslash, and an overline for the tilde.
    {"IBM943", {"shift-jis", "shiftjis", "sjis", "s-jis", "csshiftjis", "x-mac-japanese"}},
    {"SHIFT_JISX0213", {"s*jis-2004", "shiftjis2004", "s*jisx0213"}},
    {"CP932", {"mskanji", "ms-kanji"}},
    {"EUC-JP", {"u-jis"}},
    {"EUC-JISX0213", {"euc*jis*2004", "eucjisx0213", "jisx0213"}},
    {"ISO-2022-JP-3", {"iso*2022*jp-3", "iso*2022*jp-2004"}},
    {"ISO-2022-JP-2", {"iso*2022*jp*"}},
    {"ISO-2022-KR", {"iso2022-kr"}},
    {"GB2312", {"chinese", "*gb2312*", "iso-ir-58", "x-mac-simp-chinese"}},
    {"GB18030", {"gb18030-2000"}},
    {"BIG5", {"big5-tw", "csbig5", "x-mac-trad-chinese"}},
    {"BIG5-HKSCS", {"hkscs"}},
    {"CP858", {"*ibm*858", "cp00858", "pc-multilingual-850-euro"}},
    {"CP861", {"cp-is", "csibm861"}},
    {"CP874", {"ms874"}},
    {"CP949", {"ms949"}},
    {"CP950", {"ms950"}},
    {"CP1125", {"ibm1125", "cp866u"}},
    {"CP1361", {"ms1361"}},
    {"MACINTOSH", {"mac-roman", "macroman"}},
    {"MAC-CENTRALEUROPE", {"mac-latin2", "maclatin2", "maccentraleurope", "mac-centeuro"}},
    {"HP-ROMAN8", {"cp1051", "ibm1051"}},
    {"PT154", {"*cp154", "cyrillic-asian"}},
    {"RK1048", {"kz1048", "kz-1048"}},
    {"TIS-620", {"tis-620-*"}},
    {"UTF-7", {"u7", "unicode-1-1-utf-7"}},
};

// The name after "coding:" or "coding=" in a comment, or NULL.
static char *find_name_in_comment(const char *comment)
{
    const char *end = strchrnul(comment, '\n');
    for (const char *word = comment;;) {
        word = memmem(word, (size_t)(end - word), "coding", strlen("coding"));
        if (!word)
            return NULL;
        word += strlen("coding");
        if (*word != ':' && *word != '=')
            continue;
        const char *name = word + 1 + strspn(word + 1, " \t");
        size_t length = strspn(name, NAME_CHARACTERS);
        if (length)
            return alloc_copy(name, length);
    }
}

// The declaration is a comment on the first line, or on the second if the first has no code.
static char *find_declared_name(const char *text)
{
    for (int line = 0; line < 2 && text; line++) {
        const char *start = text + strspn(text, BLANKS);
        if (*start != '#' && *start != '\n')
            return NULL;
        char *name = find_name_in_comment(start);
        if (name)
            return name;
        const char *end = strchr(start, '\n');
        text = end ? end + 1 : NULL;
    }
    return NULL;
}

static char *spell_for_iconv(const char *declared)
{
    SCOPED(drop_memory) char *name = alloc_text(declared);
    for (char *letter = name; *letter; letter++) {
        if (*letter == '_')
            *letter = '-';
        else if (*letter >= 'A' && *letter <= 'Z')
            *letter += 'a' - 'A';
    }
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        for (const char *const *pattern = spellings[i].python_names; *pattern; pattern++)
            if (text_matches(*pattern, name))
                return alloc_text(spellings[i].iconv_name);
    // Python also knows a code page by its bare number, and a part of ISO 8859 with its year.
    if (strspn(name, "0123456789") == strlen(name))
        return alloc_printf("cp%s", name);
    if (text_matches("iso-8859-*-????", name))
        *strrchr(name, '-') = '\0';
    return MOVE(name);
}

void source_encoding_decode(buffer *text)
{
    SCOPED(drop_memory) char *declared = find_declared_name(buffer_text(text));
    if (!declared)
        return;
    SCOPED(drop_memory) char *encoding = spell_for_iconv(declared);
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return;
    size_t left = text->count + 1, room = 4 * left; // the final NUL brings out a character that is held back
    SCOPED(drop_memory) char *converted = alloc_zeroed(room + 1, 1);
    char *from = text->at, *to = converted;
    if (iconv(converter, &from, &left, &to, &room) != (size_t)-1) {
        text->count = 0;
        buffer_add_text(text, converted);
    }
    iconv_close(converter);
}
