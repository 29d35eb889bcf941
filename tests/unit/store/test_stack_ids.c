#include "store/write/stack_ids.h"
#include "unit.h"

// Beside a plain table, with few locations so that stacks come again.
TEST(a_stack_keeps_its_id_until_all_are_forgotten)
{
    uint64_t seed = 1;
    struct stack_ids ids = {0};
    struct idmap expected = {0};
    uint32_t count = 0;
    for (int sample = 0; sample < 50000; sample++) {
        if (random_below(&seed, 5000) == 0) {
            stack_ids_forget(&ids);
            idmap_fini(&expected);
        }
        uint32_t id = 0;
        for (uint64_t depth = random_below(&seed, 12); depth > 0; depth--) {
            uint32_t location = (uint32_t)(random_below(&seed, 3));
            uint64_t key = (uint64_t)id << 32 | location;
            if (!idmap_get(&expected, key))
                idmap_put(&expected, key, ++count);
            id = stack_ids_find(&ids, id, location);
            assert_int_equal(id, idmap_get(&expected, key));
            assert_int_equal(ids.count, count);
        }
    }
    stack_ids_forget(&ids);
    idmap_fini(&expected);
}

RUN_TESTS(cmocka_unit_test(a_stack_keeps_its_id_until_all_are_forgotten))
