#include "common/cpython/accessor.h"
#include "unit.h"

enum { FUNCTION = 0x690, TABLE_ENTRY = 0x1ffd8, STRUCTURE = 0x200d0 };

// A library with one function, whose table of imports has the address of a structure.
static unsigned char library[0x21000];

static bool read_library(struct cpython_memory *memory, enum cpython_trust trust, uint64_t address, void *out,
                         size_t size)
{
    (void)memory, (void)trust;
    bool is_inside = address && address <= sizeof library - size;
    if (is_inside)
        memcpy(out, library + address, size);
    return is_inside;
}

static uint64_t decode(uint64_t (*decoder)(struct cpython_memory *, uint64_t), const void *code, size_t size)
{
    memset(library + FUNCTION, 0, 64);
    memcpy(library + FUNCTION, code, size);
    memcpy(library + TABLE_ENTRY, &(uint64_t){STRUCTURE}, sizeof(uint64_t));
    return decoder(&(struct cpython_memory){read_library}, FUNCTION);
}

#define X86_64(code) decode(cpython_accessed_on_x86_64, code, sizeof(code) - 1)
#define AARCH64(...) \
    decode(cpython_accessed_on_aarch64, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))

TEST(finds_variables_on_x86_64)
{
    assert_int_equal(X86_64("\x48\x8b\x05\x00\x10\x00\x00\xc3"), FUNCTION + 7 + 0x1000);
    // With endbr64 and a frame pointer; as the argument of a jump; through the table.
    assert_int_equal(X86_64("\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\x48\x8b\x05\x00\xff\xff\xff\x5d\xc3"),
                     FUNCTION + 15 - 0x100);
    assert_int_equal(X86_64("\x48\x8b\x3d\x00\x10\x00\x00\xff\x25"), FUNCTION + 7 + 0x1000);
    assert_int_equal(X86_64("\x48\x8b\x05\x41\xf9\x01\x00\x48\x8b\x80\xc8\x05\x00\x00\xc3"),
                     STRUCTURE + 1480);
}

// As GCC 12 compiles them, with -O2 -mbranch-protection=standard and with -O0.
TEST(finds_variables_on_aarch64)
{
    assert_int_equal(AARCH64(0xd503245f, 0x90000100, 0xf9401800, 0xd65f03c0), 0x20030);
    assert_int_equal(AARCH64(0xd503245f, 0x90000100, 0xf9401800, 0x17ffffa9), 0x20030);
    assert_int_equal(AARCH64(0xa9bf7bfd, 0x910003fd, 0x90000100, 0x91032000, 0xf9400000, 0x97ffff9f),
                     0x200c8);
    assert_int_equal(AARCH64(0xf00000e0, 0xf947ec00, 0xf942e400, 0xd65f03c0), STRUCTURE + 1480);
}

TEST(other_functions_give_nothing)
{
    assert_int_equal(X86_64("\x48\x8b\x47\x08\xc3"), 0);                     // a field of its argument
    assert_int_equal(X86_64("\xff\x25\x00\x10\x00\x00"), 0);                 // a stub for an import
    assert_int_equal(X86_64("\x48\x8b\x05\x00\x10\x00\x00\x31\xc0\xc3"), 0); // it computes something
    assert_int_equal(AARCH64(0xf9400400, 0xd65f03c0), 0);
    assert_int_equal(AARCH64(0x90000110, 0xf9401811, 0x9100c210, 0xd61f0220), 0);
}

RUN_TESTS(cmocka_unit_test(finds_variables_on_x86_64), cmocka_unit_test(finds_variables_on_aarch64),
          cmocka_unit_test(other_functions_give_nothing))
