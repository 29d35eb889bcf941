#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/cpython/line_table.h"
#include "fuzz.h"
#include "native/symbols/operator_match.h"
#include "native/symbols/python_tokens.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input in = {bytes, size};
    struct cpython_line_table table = {.minor = (uint32_t)take_below(&in, 16)};
    table.first_line = (int32_t)take_number(&in);
    int32_t instruction = (int32_t)take_number(&in);
    table.bytes = in.at;
    table.size = in.left;
    cpython_line_at(&table, instruction);

    struct code_traces code = {
        .name = "rule", .lines = table, .bytecode = in.at, .bytecode_size = in.left, .small_int_opcode = 1};
    source_matches_code("@wrap\ndef rule(x):\n    return 1_0 + x * 0x2 - 3e-1\n\n# end", &code);

    SCOPED(drop_memory) char *text = alloc_copy(in.at, in.left);
    SCOPED(drop_vec) buffer without_comments = {0};
    operators_match_code(text, &code);
    python_text_without_comments(text, &without_comments);
    return 0;
}
