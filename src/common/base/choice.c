#include "common/base/choice.h"

#include <ctype.h>

#include "common/base/numbers.h"
#include "common/base/text.h"

enum { LONGEST_WORD = 63 };

const char *choice_name(struct choices choices, size_t index)
{
    return *(const char *const *)((const char *)choices.rows + index * choices.row_size);
}

// The edit distance between two words. Swapping two neighbouring letters counts as one edit.
static size_t distance(const char *from, const char *to)
{
    size_t rows = strlen(from), columns = strlen(to);
    if (rows > LONGEST_WORD || columns > LONGEST_WORD)
        return SIZE_MAX;
    unsigned char edits[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            int best = (int)(i + j);
            if (i > 0 && j > 0) {
                bool differ = tolower((unsigned char)from[i - 1]) != tolower((unsigned char)to[j - 1]);
                best = MIN(MIN(edits[i - 1][j], edits[i][j - 1]) + 1, edits[i - 1][j - 1] + differ);
            }
            if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = (unsigned char)best;
        }
    }
    return edits[rows][columns];
}

const char *choice_nearest(struct choices choices, const char *word)
{
    const char *nearest = NULL;
    size_t least = MAX(strlen(word) / 3, 1) + 1;
    for (size_t i = 0; i < choices.count; i++) {
        const char *name = choice_name(choices, i);
        bool is_abbreviation = strlen(word) >= 3 && text_starts_with(name, word);
        size_t edits = is_abbreviation ? 1 : distance(word, name);
        if (edits < least) {
            least = edits;
            nearest = name;
        }
    }
    return nearest;
}

bool choice_find(struct choices choices, const char *what, const char *word, size_t *index, struct error *err)
{
    SCOPED(drop_vec) buffer all = {0};
    for (*index = 0; *index < choices.count; ++*index) {
        if (strcmp(choice_name(choices, *index), word) == 0)
            return true;
        buffer_printf(&all, "%s%s", *index ? ", " : "", choice_name(choices, *index));
    }
    const char *nearest = choice_nearest(choices, word);
    if (nearest)
        return error_wrong_call(err, "unknown %s '%s'; did you mean '%s'?", what, word, nearest);
    return error_wrong_call(err, "unknown %s '%s'; choose from %s", what, word, buffer_text(&all));
}
