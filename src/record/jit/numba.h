// Parses Numba's symbols, which look like mangled C++ but spell out a Python function's module and qualified
// name.
#pragma once
#include "common/base/buffer.h"

#define NUMBA_PARALLEL_LOOP "__numba_parfor_gufunc_" // and an address

struct numba_name {
    buffer module, function;
    bool is_wrapper; // it is the wrapper through which Python calls the function
};

// Fails for any other symbol. `out` must be all zeros.
bool numba_name_parse(const char *symbol, struct numba_name *out);
void numba_name_fini(struct numba_name *name);
