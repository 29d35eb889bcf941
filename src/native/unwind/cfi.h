// Turns DWARF's call frame information (CFI) into the rules of rule.h, which need no expression to be
// evaluated.
#pragma once
#include <elfutils/libdw.h>

#include "native/unwind/rule.h"

// `address` is as in the file. Fails where there is no CFI, or an expression that has no flat form.
bool unwind_rule_from_cfi(Dwarf_CFI *cfi, uint64_t address, struct unwind_rule *out);
