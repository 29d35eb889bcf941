// Looks up a word that the user typed among the rows of a table, or suggests the nearest name.
#pragma once
#include <stddef.h>

#include "common/base/cleanup.h"
#include "common/base/error.h"

// An array of structs, each of which begins with its name, a `const char *`.
struct choices {
    const void *rows;
    size_t count, row_size;
};

#define CHOICES(rows, count) ((struct choices){(rows), (count), sizeof((rows)[0])})

const char *choice_name(struct choices choices, size_t index);
// `what` names the kind of word, as in "unknown view 'x'".
MUST_USE bool choice_find(struct choices choices, const char *what, const char *word, size_t *index,
                          struct error *err);
// The name of which `word` is probably a misspelling, or NULL.
const char *choice_nearest(struct choices choices, const char *word);
