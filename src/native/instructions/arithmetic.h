// Says whether the code at an address is vectorised.
//
// An interrupt lands some instructions after the slow one, so the sampled instruction alone says little. The
// loop around it is a better guide.
#pragma once
#include "native/unwind/decode.h"
#include "store/file/model.h"

// A set of enum arithmetic. Only with `in_loop` does it look for the innermost loop around the address.
unsigned arithmetic_at(const struct code_reader *reader, uint64_t address, bool in_loop);
