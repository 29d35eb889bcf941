// Finds the places in a text that hold secrets, such as passwords and API tokens, in time that is linear in
// its length.
#pragma once
#include "store/secrets/matcher.h"

typedef VEC(struct slice) slice_vec;

// Each appends to `found`, in no order. What they find may overlap.

// Finds what is a secret wherever it stands: a password in a URL, a private key, or a well-known token.
void search_shapes(struct matcher *matcher, struct slice text, slice_vec *found);
// Finds the values of names that suggest a secret, such as `password`, in any text. In a command line, a NUL
// precedes each word.
void search_text(struct matcher *matcher, struct slice text, slice_vec *found);
// The same for code or JSON, where only strings and comments can hold a secret.
void search_code(struct matcher *matcher, struct slice code, slice_vec *found);
