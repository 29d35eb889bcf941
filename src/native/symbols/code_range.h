// A range of addresses in a library's code, as its file has them.
#pragma once
#include <stdint.h>

#include "common/base/vec.h"

struct code_range {
    uint64_t start, end;
};
typedef VEC(struct code_range) code_range_vec;
