#include "store/file/columns.h"
#include "unit.h"

enum { MOST = 200, WIDTH = 4 };

static size_t make_rows(uint64_t *seed, int64_t *rows)
{
    static const int64_t edges[] = {0, -1, INT64_MIN, INT64_MAX, 1000};
    size_t count = random_below(seed, MOST);
    for (size_t column = 0; column < WIDTH; column++) {
        uint64_t style = random_below(seed, 3), factor = random_below(seed, 2000);
        for (size_t row = 0; row < count; row++)
            rows[row * WIDTH + column] = style == 0   ? edges[random_below(seed, 5)]
                                         : style == 1 ? (int64_t)(random_below(seed, 99) * factor)
                                                      : (int64_t)random_below(seed, UINT64_MAX);
    }
    return count;
}

TEST(any_rows_come_back_as_they_went_in)
{
    for (uint64_t round = 0, seed = 0; round < 500; round++) {
        int64_t rows[MOST * WIDTH], back[MOST * WIDTH];
        size_t count = make_rows(&seed, rows);
        SCOPED(drop_vec) buffer packed = {0};
        columns_pack(rows, count, WIDTH, &packed);
        assert_true(columns_unpack(packed.at, packed.count, count, WIDTH, back));
        assert_memory_equal(rows, back, count * WIDTH * sizeof *rows);
    }
}

TEST(damage_is_noticed_or_harmless)
{
    for (uint64_t round = 0, seed = 0; round < 500; round++) {
        int64_t rows[MOST * WIDTH], back[(MOST + 1) * WIDTH];
        size_t count = make_rows(&seed, rows);
        SCOPED(drop_vec) buffer packed = {0};
        columns_pack(rows, count, WIDTH, &packed);
        assert_false(columns_unpack(packed.at, packed.count, count + 1, WIDTH, back));
        assert_false(columns_unpack(packed.at, random_below(&seed, packed.count), count, WIDTH, back));
        ((unsigned char *)packed.at)[random_below(&seed, packed.count)] ^= 1 << random_below(&seed, 8);
        if (columns_unpack(packed.at, packed.count, count, WIDTH, back))
            assert_memory_equal(rows, back, count * WIDTH * sizeof *rows);
    }
}

RUN_TESTS(cmocka_unit_test(any_rows_come_back_as_they_went_in),
          cmocka_unit_test(damage_is_noticed_or_harmless))
