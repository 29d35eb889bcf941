// Rules from machine code, against an independent answer: the compiler's own CFI.
#include <Zydis/Zydis.h>
#include <dlfcn.h>

#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "native/symbols/image.h"
#include "native/unwind/cfi.h"
#include "native/unwind/decode.h"
#include "unit.h"

struct image_reader {
    struct code_reader reader;
    const struct image *image;
};

static size_t read_image(const struct code_reader *reader, uint64_t address, void *out, size_t size)
{
    size_t available;
    const unsigned char *bytes =
        image_bytes_at(((const struct image_reader *)reader)->image, address, &available);
    if (bytes)
        memcpy(out, bytes, MIN(size, available));
    return MIN(size, available);
}

struct comparison {
    struct image_reader code;
    Dwarf_CFI *cfi;
    uint64_t seed;
    size_t asked, answered, wrong;
};

static void compare_at(struct comparison *comparison, uint64_t address)
{
    struct unwind_rule known, decoded;
    // Where the two use different registers there is nothing to compare.
    if (!unwind_rule_from_cfi(comparison->cfi, address, &known) || known.outermost ||
        known.cfa.base != ARCH_SP)
        return;
    comparison->asked++;
    if (!unwind_rule_from_code(&comparison->code.reader, address, &decoded) || decoded.cfa.base != ARCH_SP)
        return;
    comparison->answered++;
    comparison->wrong += decoded.cfa.offset != known.cfa.offset;
}

static void compare_in_function(void *context, const char *name, const Elf64_Sym *symbol)
{
    (void)name;
    struct comparison *comparison = context;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    for (uint64_t at = symbol->st_value;
         ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && at < symbol->st_value + symbol->st_size;
         at += instruction.length) {
        size_t available;
        const unsigned char *bytes = image_bytes_at(comparison->code.image, at, &available);
        if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, available, &instruction)))
            return;
        if (instruction.mnemonic != ZYDIS_MNEMONIC_NOP && random_below(&comparison->seed, 20) == 0)
            compare_at(comparison, at);
    }
}

TEST(decoding_agrees_with_the_cfi_of_a_real_library)
{
    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "dwarf_begin"), &library));
    SCOPED(drop_image) struct image *image = image_open(library.dli_fname);
    struct comparison comparison = {.code = {{read_image}, image}, .cfi = dwarf_getcfi_elf(image->elf)};
    image_each_symbol(image, SHT_DYNSYM, compare_in_function, &comparison);
    dwarf_cfi_end(comparison.cfi);

    print_message("%zu addresses, %zu rules, %zu wrong\n", comparison.asked, comparison.answered,
                  comparison.wrong);
    assert_true(comparison.asked > 500);
    assert_true(comparison.answered > comparison.asked * 9 / 10);
    assert_true(comparison.wrong <= comparison.answered / 100);
}

static size_t read_noise(const struct code_reader *reader, uint64_t address, void *out, size_t size)
{
    (void)reader;
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)out)[i] = (unsigned char)hash_word(1, address + i);
    return size;
}

TEST(any_bytes_are_safe_to_decode_and_their_rules_to_follow)
{
    const unsigned char bytes[256] = {0};
    const struct unwind_stack stack = {0, bytes, sizeof bytes};
    size_t stepped = 0;
    for (uint64_t address = 1; address < 3000000; address += 997) {
        struct unwind_rule rule;
        struct unwind_state frame = {.known = UINT32_MAX}, caller;
        stepped += unwind_rule_from_code(&(struct code_reader){read_noise}, address, &rule) &&
                   unwind_step(&rule, &stack, &frame, &caller);
    }
    assert_true(stepped > 0);
}

RUN_TESTS(cmocka_unit_test(decoding_agrees_with_the_cfi_of_a_real_library),
          cmocka_unit_test(any_bytes_are_safe_to_decode_and_their_rules_to_follow))
