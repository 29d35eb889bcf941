// Turns DWARF's call frame information (CFI) into unwinding rules, in which each of the caller's registers is
// a base plus an offset, perhaps loaded from memory.
#pragma once
#include <elfutils/libdw.h>

#include "native/unwind/rule.h"

// `address` is as in the file. Fails where there is no CFI, or an expression that does not reduce to that
// form.
bool unwind_rule_from_cfi(Dwarf_CFI *cfi, uint64_t address, struct unwind_rule *out);
