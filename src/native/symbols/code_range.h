// A stretch of a library's code, by the addresses that its file has.
#pragma once
#include <stdint.h>

#include "common/base/vec.h"

struct code_range {
    uint64_t start, end;
};
typedef VEC(struct code_range) code_range_vec;
