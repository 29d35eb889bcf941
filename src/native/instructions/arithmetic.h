// Says whether the code at an address is vectorised.
//
// An interrupt lands some instructions after the slow one, so the sampled instruction alone says little. The
// loop around it is a better guide.
#pragma once
#include "native/unwind/decode.h"
#include "store/file/model.h"

// Returns a set of the flags ON_VECTOR and ON_SCALAR_FLOAT, for the instruction, and IN_VECTOR_LOOP and
// IN_SCALAR_LOOP, for the innermost loop around it. It looks for that loop only with `in_loop`.
unsigned arithmetic_at(const struct code_reader *reader, uint64_t address, bool in_loop);
