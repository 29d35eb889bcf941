// Names native functions that have no symbol after the named function that they work under.
//
// The recorder names each address once, whatever calls it, so it stores such a function as "[0x1fe10]". When
// the result is read, that becomes one function for each nearest named caller: "[0x1fe10 under compress]".
// Where no caller has a name, and for the interpreter's own code, it becomes "libfoo.so+0x1fe10".
#pragma once
#include <inttypes.h>

struct result;

// The format of the stored name. It takes the function's address.
#define NAMELESS_CODE_FORMAT "[0x%" PRIx64 "]"

// Adds the functions and locations, and makes the stacks use them. The ids of stacks stay as they are.
void nameless_code_add_callers(struct result *result);
