#include "native/symbols/collector_search.h"

#include "common/base/cleanup.h"
#include "common/base/idmap.h"
#include "common/base/numbers.h"
#include "native/instructions/instruction.h"

// In bytes. The main function has 2,500 to 6,000, and the wrapper under 200.
enum { SMALLEST_COLLECTOR = 1000 };

struct exports {
    struct idmap by_address;
    uint64_t gc_collect;
};

static void exports_fini(struct exports *exports)
{
    idmap_fini(&exports->by_address);
}

static void note_export(void *context, const char *name, const Elf64_Sym *symbol)
{
    struct exports *exports = context;
    if (symbol->st_value)
        idmap_put(&exports->by_address, symbol->st_value, 1);
    if (strcmp(name, "PyGC_Collect") == 0)
        exports->gc_collect = symbol->st_value;
}

static uint64_t size_of(struct code_range function)
{
    return function.end - function.start;
}

static const uint8_t *code_of(const struct image *image, struct code_range function, size_t *size)
{
    const uint8_t *code = image_bytes_at(image, function.start, size);
    *size = MIN(*size, size_of(function));
    return code;
}

// The PLT stubs through which a library calls exported functions look like one large function.
static bool is_stub(const struct image *image, uint64_t address)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Elf_Scn *section = image_section(image, names[i]);
        GElf_Shdr header;
        if (section && gelf_getshdr(section, &header) && address - header.sh_addr < header.sh_size)
            return true;
    }
    return false;
}

// Empty if it calls only exported functions.
static struct code_range largest_private_callee(const struct image *image, const struct exports *exports,
                                                struct code_range caller)
{
    size_t size;
    const uint8_t *code = code_of(image, caller, &size);
    struct code_range largest = {0}, callee;
    struct far_branch branch;
    for (size_t offset = 0; instruction_find_far_branch(code, size, &offset, &branch);) {
        uint64_t target = caller.start + (uint64_t)branch.target;
        bool is_function =
            image_function_bounds(image, target, &callee.start, &callee.end) && callee.start == target;
        if (branch.is_call && is_function && !idmap_get(&exports->by_address, target) &&
            !is_stub(image, target) && size_of(callee) > size_of(largest))
            largest = callee;
    }
    return largest;
}

// A jump into the middle of what seems to be another function leads to the `.cold` part, which the compiler
// split off.
static void add_cold_part(const struct image *image, struct code_range function, code_range_vec *out)
{
    size_t size;
    const uint8_t *code = code_of(image, function, &size);
    struct instruction instruction;
    for (size_t offset = 0; offset < size && instruction_decode(code + offset, size - offset, &instruction);
         offset += instruction.size) {
        uint64_t target = function.start + offset + (uint64_t)instruction.distance;
        struct code_range part;
        if (instruction.flow == BRANCHES && image_function_bounds(image, target, &part.start, &part.end) &&
            part.start != function.start && part.start != target && !is_stub(image, target)) {
            vec_push(out, part);
            return;
        }
    }
}

void collector_search(const struct image *interpreter, code_range_vec *out)
{
    SCOPED(exports_fini) struct exports exports = {0};
    image_each_symbol(interpreter, SHT_DYNSYM, note_export, &exports);
    struct code_range entry;
    if (!exports.gc_collect ||
        !image_function_bounds(interpreter, exports.gc_collect, &entry.start, &entry.end))
        return;
    struct code_range found = largest_private_callee(interpreter, &exports, entry);
    if (found.start && size_of(found) < SMALLEST_COLLECTOR)
        found = largest_private_callee(interpreter, &exports, found);
    if (size_of(found) < SMALLEST_COLLECTOR)
        return;
    vec_push(out, found);
    add_cold_part(interpreter, found, out);
}
