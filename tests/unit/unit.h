// cmocka, and a seeded source of numbers for property tests.
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/base/hash.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define RUN_TESTS(...) \
    int main(void) \
    { \
        const struct CMUnitTest tests[] = {__VA_ARGS__}; \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    return hash_word(0, ++*seed) % limit;
}
