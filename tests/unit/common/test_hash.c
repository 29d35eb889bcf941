#include "common/base/idmap.h"
#include "unit.h"

// Such as the device and the inode of a pipe, and those of a socket that was made just after it.
TEST(pairs_of_small_numbers_have_hashes_of_their_own)
{
    struct idmap seen = {0};
    for (uint64_t first = 0; first < 64; first++)
        for (uint64_t second = 100000; second < 101000; second++)
            idmap_put(&seen, hash_word(first, second), 1);
    assert_int_equal(seen.count, 64 * 1000);
    idmap_fini(&seen);
}

RUN_TESTS(cmocka_unit_test(pairs_of_small_numbers_have_hashes_of_their_own))
