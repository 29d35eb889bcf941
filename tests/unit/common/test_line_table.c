#include <stdlib.h>

#include "common/cpython/line_table.h"
#include "unit.h"

static int32_t line_at(uint32_t minor, const char *bytes, size_t size, int32_t instruction)
{
    return cpython_line_at(&(struct cpython_line_table){(const uint8_t *)bytes, size, 10, minor},
                           instruction);
}

TEST(lines_can_go_backwards_and_be_absent)
{
    assert_int_equal(line_at(9, "\x00\x01\x04\x02\x02\xfe", 6, 4), 13);
    assert_int_equal(line_at(9, "\x00\x01\x04\x02\x02\xfe", 6, 6), 11);
    assert_int_equal(line_at(10, "\x04\x03\x02\x80\x02\xff", 6, 4), 13);
    assert_int_equal(line_at(10, "\x04\x03\x02\x80\x02\xff", 6, 6), 12);
    // Two units on the next line; one with no line; one 40 lines on; one a line back.
    const char locations[] = "\xd9\x00\x00\xf8\xe8\x50\x01\xe8\x03";
    const int32_t expected[] = {11, 11, 11, 51, 50};
    for (int32_t unit = 0; unit < 5; unit++)
        assert_int_equal(line_at(12, locations, sizeof locations - 1, 2 * unit), expected[unit]);
}

TEST(steps_have_no_sign_before_3_6)
{
    assert_int_equal(line_at(0, "\x00\xc8", 2, 0), 210);
    assert_int_equal(line_at(5, "\x00\xc8", 2, 0), 210);
    assert_int_equal(line_at(6, "\x00\xfe", 2, 0), 8);
}

TEST(any_bytes_are_safe)
{
    for (uint64_t round = 0, seed = 0; round < 20000; round++) {
        size_t size = random_below(&seed, 12) + 1;
        char *bytes = test_malloc(size);
        for (size_t i = 0; i < size; i++)
            bytes[i] = (char)random_below(&seed, 256);
        assert_true(line_at(9 + round % 3, bytes, size, (int32_t)random_below(&seed, 600) - 2) > 0);
        test_free(bytes);
    }
}

RUN_TESTS(cmocka_unit_test(lines_can_go_backwards_and_be_absent),
          cmocka_unit_test(steps_have_no_sign_before_3_6), cmocka_unit_test(any_bytes_are_safe))
