// On aarch64 the link register and frame records serve where there is no CFI, and compilers do not
// split functions.
#include "native/unwind/decode.h"

bool unwind_rule_from_code(const struct code_reader *reader, uint64_t address, struct unwind_rule *out)
{
    (void)reader, (void)address, (void)out;
    return false;
}

uint64_t unwind_find_cold_part(const struct code_reader *reader, uint64_t start, uint64_t end)
{
    (void)reader, (void)start, (void)end;
    return 0;
}
