#include "native/symbols/shutdown_search.h"

#include "common/base/numbers.h"
#include "common/base/text.h"
#include "native/instructions/instruction.h"

// In bytes. The function that does the work has over 300.
enum { LARGEST_FORWARDER = 128 };

// A compiler gives the parts and copies of a function its name with a suffix, such as ".cold".
static void note_symbol(void *context, const char *name, const Elf64_Sym *symbol)
{
    static const char *const names[] = {"Py_Finalize", "Py_FinalizeEx", "_Py_Finalize"};
    code_range_vec *out = context;
    if (!text_starts_with(name + (*name == '_'), "Py_Finalize"))
        return;
    size_t length = strcspn(name, ".");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (length == strlen(names[i]) && text_starts_with(name, names[i]))
            vec_push(out, {symbol->st_value, symbol->st_value + symbol->st_size});
}

// From Python 3.13, and in some builds before, the exported function only jumps to a private one, which the
// interpreter's main function calls directly.
static void add_jump_targets(const struct image *image, struct code_range function, code_range_vec *out)
{
    size_t size;
    const uint8_t *code = image_bytes_at(image, function.start, &size);
    size = MIN(size, function.end - function.start);
    if (size > LARGEST_FORWARDER)
        return;
    struct far_branch branch;
    for (size_t offset = 0; instruction_find_far_branch(code, size, &offset, &branch);) {
        uint64_t address = function.start + (uint64_t)branch.target;
        struct code_range target;
        if (!branch.is_call && image_function_bounds(image, address, &target.start, &target.end) &&
            target.start == address)
            vec_push(out, target);
    }
}

void shutdown_search(const struct image *interpreter, code_range_vec *out)
{
    image_each_symbol(interpreter, SHT_SYMTAB, note_symbol, out);
    if (out->count)
        return;
    image_each_symbol(interpreter, SHT_DYNSYM, note_symbol, out);
    size_t exported_count = out->count;
    for (size_t i = 0; i < exported_count; i++)
        add_jump_targets(interpreter, out->at[i], out);
}
