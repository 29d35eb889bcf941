// Applies --user-code to a result that is being read: the code that its patterns name becomes the user's own.
#pragma once
#include "store/read/result.h"

// Call this before anything else reads the result. A pattern that matches nothing gets a warning.
void user_code_apply(struct result *result, const text_vec *patterns);
