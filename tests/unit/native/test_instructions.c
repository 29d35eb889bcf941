// The encodings are the GNU assembler's. aarch64's decoder needs no library, so it is tested everywhere.
#include <string.h>

#include "common/base/numbers.h"
#include "native/instructions/arithmetic.h"
#include "native/instructions/instruction.h"
#include "unit.h"

bool decode_aarch64(const uint8_t *code, size_t size, struct instruction *out);
bool find_far_branch_aarch64(const uint8_t *code, size_t size, size_t *offset, struct far_branch *out);
#define instruction_decode decode_aarch64
#define instruction_find_far_branch find_far_branch_aarch64
#include "native/instructions/instruction_aarch64.c" // NOLINT(bugprone-suspicious-include)
#undef instruction_decode
#undef instruction_find_far_branch

// 's' and 'v' move a scalar or a vector, and 'S' and 'V' compute; 'b' branches, 'j' jumps and 'l' leaves.
static int kind_of(const struct instruction *instruction)
{
    return instruction->is_vector         ? (instruction->computes ? 'V' : 'v')
           : instruction->is_scalar_float ? (instruction->computes ? 'S' : 's')
                                          : "-bjl"[instruction->flow];
}

TEST(aarch64)
{
    static const struct {
        uint32_t word;
        char kind;
        int distance;
    } known[] = {
        {0x1e622820, 'S', 0},   // fadd d0, d1, d2
        {0x1e621820, 'S', 0},   // fdiv d0, d1, d2
        {0x1f420c20, 'S', 0},   // fmadd d0, d1, d2, d3
        {0x1e61c020, 'S', 0},   // fsqrt d0, d1
        {0x1e612000, 'S', 0},   // fcmp d0, d1
        {0x1e604020, 's', 0},   // fmov d0, d1
        {0x9e620020, 's', 0},   // scvtf d0, x1
        {0xfd400420, 's', 0},   // ldr d0, [x1, #8]
        {0xbd000020, 's', 0},   // str s0, [x1]
        {0x6d400420, 's', 0},   // ldp d0, d1, [x1]
        {0x4e62d420, 'V', 0},   // fadd v0.2d, v1.2d, v2.2d
        {0x4fa21020, 'V', 0},   // fmla v0.4s, v1.4s, v2.s[1]
        {0x4ea28420, 'V', 0},   // add v0.4s, v1.4s, v2.4s
        {0x65c20820, 'V', 0},   // fmul z0.d, z1.d, z2.d
        {0x3dc00020, 'v', 0},   // ldr q0, [x1]
        {0xad400420, 'v', 0},   // ldp q0, q1, [x1]
        {0x4c407820, 'v', 0},   // ld1 {v0.4s}, [x1]
        {0xa5e0a020, 'v', 0},   // ld1d {z0.d}, p0/z, [x1]
        {0x4e040c20, 'v', 0},   // dup v0.4s, w1
        {0x4ea11c20, '-', 0},   // mov v0.16b, v1.16b
        {0x6f00e400, '-', 0},   // movi v0.2d, #0
        {0x8b020020, '-', 0},   // add x0, x1, x2
        {0xf9400020, '-', 0},   // ldr x0, [x1]
        {0x94000010, '-', 0},   // bl
        {0xd63f0060, '-', 0},   // blr x3
        {0x17fffff0, 'j', -64}, // b
        {0x54ffffc1, 'b', -8},  // b.ne
        {0xb5000060, 'b', 12},  // cbnz
        {0x361fff80, 'b', -16}, // tbz
        {0xd65f03c0, 'l', 0},   // ret
        {0xd61f0060, 'l', 0},   // br x3
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        struct instruction instruction;
        assert_true(decode_aarch64((const uint8_t *)&known[i].word, sizeof known[i].word, &instruction));
        if (kind_of(&instruction) != known[i].kind || instruction.distance != known[i].distance)
            fail_msg("%08x is %c", known[i].word, kind_of(&instruction));
    }
}

TEST(x86_64)
{
#ifndef __x86_64__
    skip(); // Zydis is linked only there
#endif
    static const struct {
        uint8_t code[8];
        char kind;
        int distance;
    } known[] = {
        {"\xf2\x0f\x58\xc1", 'S', 0},         // addsd
        {"\xc4\xe2\x69\xb9\xc1", 'S', 0},     // vfmadd231ss
        {"\x66\x0f\x2e\xc1", 'S', 0},         // ucomisd
        {"\xde\xc9", 'S', 0},                 // fmulp
        {"\xf2\x0f\x10\x00", 's', 0},         // movsd from memory
        {"\xf2\x0f\x2a\xc0", 's', 0},         // cvtsi2sd
        {"\x0f\x59\xc1", 'V', 0},             // mulps
        {"\xc4\xe2\xed\xb8\xc1", 'V', 0},     // vfmadd231pd
        {"\x62\xf1\x6c\x48\x58\xc1", 'V', 0}, // vaddps on 512 bits
        {"\x66\x0f\xfe\xc1", 'V', 0},         // paddd
        {"\xc4\xe2\x69\x39\xc1", 'V', 0},     // vpminsd
        {"\x0f\x10\x00", 'v', 0},             // movups from memory
        {"\xc4\xe2\x7d\x19\xc1", 'v', 0},     // vbroadcastsd
        {"\x66\x0f\x28\xc1", '-', 0},         // movapd between registers
        {"\x66\x0f\xef\xc0", '-', 0},         // pxor
        {"\x66\x0f\x54\xc1", '-', 0},         // andpd
        {"\x66\x48\x0f\x7e\xc0", '-', 0},     // movq
        {"\xa5", '-', 0},                     // movsd, the string instruction
        {"\xe8\x3b\x00\x00\x00", '-', 0},     // call
        {"\xeb\xbe", 'j', -64},               // jmp
        {"\x75\xf6", 'b', -8},                // jne
        {"\xc3", 'l', 0},                     // ret
        {"\xff\xe0", 'l', 0},                 // jmp *%rax
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        struct instruction instruction;
        assert_true(instruction_decode(known[i].code, sizeof known[i].code, &instruction));
        if (kind_of(&instruction) != known[i].kind || instruction.distance != known[i].distance)
            fail_msg("row %zu is %c", i, kind_of(&instruction));
    }
}

static uint8_t noise[1 << 14];

static size_t read_noise(const struct code_reader *reader, uint64_t address, void *out, size_t size)
{
    (void)reader;
    size = address < sizeof noise ? MIN(size, sizeof noise - address) : 0;
    if (size)
        memcpy(out, noise + address, size);
    return size;
}

TEST(any_bytes_are_of_one_kind_at_most)
{
    uint64_t seed = 0;
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)random_below(&seed, 256);
    for (uint64_t address = 0; address < sizeof noise + 8; address++) {
        unsigned found = arithmetic_at(&(struct code_reader){read_noise}, address, true);
        assert_false(found & ON_VECTOR && found & ON_SCALAR_FLOAT);
        assert_false(found & IN_VECTOR_LOOP && found & IN_SCALAR_LOOP);
    }
}

TEST(far_branches_of_aarch64)
{
    const uint32_t code[] = {0xd503201f, 0x94000010, 0xd65f03c0, 0x17fffffb}; // nop, bl +64, ret, b -20
    struct far_branch branch;
    size_t offset = 0;
    assert_true(find_far_branch_aarch64((const uint8_t *)code, sizeof code, &offset, &branch));
    assert_true(branch.is_call && branch.target == 4 + 64);
    assert_true(find_far_branch_aarch64((const uint8_t *)code, sizeof code, &offset, &branch));
    assert_true(!branch.is_call && branch.target == 12 - 20);
    assert_false(find_far_branch_aarch64((const uint8_t *)code, sizeof code, &offset, &branch));
}

RUN_TESTS(cmocka_unit_test(far_branches_of_aarch64), cmocka_unit_test(aarch64), cmocka_unit_test(x86_64),
          cmocka_unit_test(any_bytes_are_of_one_kind_at_most))
