#include "common/cpython/line_table.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input in = {bytes, size};
    struct cpython_line_table table = {.minor = (uint32_t)take_below(&in, 16)};
    table.first_line = (int32_t)take_number(&in);
    int32_t instruction = (int32_t)take_number(&in);
    table.bytes = in.at;
    table.size = in.left;
    cpython_line_at(&table, instruction);
    return 0;
}
