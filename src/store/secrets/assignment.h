// Finds the strings that an assignment in code may give to a name that suggests a secret, such as `password`:
// each branch of a condition, the default of a look-up, the items of a list, and the name's own part of a
// tuple.
#pragma once
#include "store/secrets/search.h"

// `name` is a part of `code`: a variable, or the text of a string that may be a key. Appends to `found` the
// strings that look like secrets.
void assignment_search(struct matcher *matcher, struct slice code, struct slice name, slice_vec *found);
