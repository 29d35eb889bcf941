// The objects and symbols of JIT compilers. An object is a real one, in which the input changes some bytes.
#include "fuzz.h"
#include "record/jit/numba.h"
#include "record/jit/object.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static buffer original;
    struct input in = {bytes, size};
    if (!original.count && !buffer_add_file(&original, SAMPLE_OBJECT, 1 << 16))
        abort();
    SCOPED(drop_memory) char *text = take_text(&in), *symbol = alloc_printf("_ZN%s", text);
    SCOPED(numba_name_fini) struct numba_name name = {0};
    numba_name_parse(symbol, &name);

    struct wire_jit_section placed[2];
    size_t placed_count = take_below(&in, COUNT_OF(placed) + 1);
    take_bytes(&in, placed, placed_count * sizeof *placed);
    SCOPED(drop_memory) char *changed = alloc_copy(original.at, original.count);
    for (size_t edits = take_below(&in, 24); edits > 0; edits--)
        take_bytes(&in, changed + take_below(&in, original.count), 1);
    SCOPED(drop_jit_object)
    struct jit_object *object = jit_object_new(changed, original.count, placed, placed_count);
    if (!object)
        return 0;
    jit_object_read(object);
    vec_each (range, &object->code)
        jit_object_copy_code(object, range->start + take_below(&in, 256), (char[64]){0}, 64);
    return 0;
}
