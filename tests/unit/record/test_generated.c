#include "common/base/cleanup.h"
#include "record/jit/numba.h"
#include "record/jit/regions.h"
#include "unit.h"

static void expect_numba(const char *symbol, const char *module, const char *function, bool is_wrapper)
{
    SCOPED(numba_name_fini) struct numba_name name = {0};
    assert_true(numba_name_parse(symbol, &name));
    assert_string_equal(name.module.at, module);
    assert_string_equal(name.function.at, function);
    assert_int_equal(name.is_wrapper, is_wrapper);
}

TEST(the_names_of_numba)
{
    expect_numba(
        "_ZN8__main__6kernelB2v1B38c8tJTIeFIjxB2IKSgI4CrvQClQZ6FczSBAA_3dE5ArrayIdLi1E1C7mutable7alignedE",
        "__main__", "kernel", false);
    expect_numba("_ZN7cpython3pkg3mod1fB3v12B4abcdEd", "pkg.mod", "f", true);
    expect_numba("_ZN3mod4make12_3clocals_3e4stepB2v2B4abcdEd", "mod", "make.<locals>.step", false);
    expect_numba("_ZN3mod15gr_c3_b6_c3_9feB2v2B4abcdEd", "mod", "größe", false);
    expect_numba("_ZN3mod12to_be_add_c3B2v2B4abcdEd", "mod", "to_be_add_c3", false);
    const char *const others[] = {"_ZN2at6native3addB5cxx11Ev", "_ZN3mod99shortB2v1", "_ZN1fB2v1", "_ZN",
                                  "main"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        assert_false(numba_name_parse(others[i], &(struct numba_name){0}));
}

// A model has, for each address, the start of the function that it is in.
TEST(a_function_takes_the_place_of_all_that_it_overlaps)
{
    enum { SPACE = 400, LONGEST = 30 };
    SCOPED(jit_regions_fini) struct jit_regions regions = {0};
    uint64_t seed = 0, model[SPACE + LONGEST + 1] = {0};
    for (int round = 0; round < 2000; round++) {
        uint64_t start = 1 + random_below(&seed, SPACE), end = start + random_below(&seed, LONGEST);
        jit_regions_add_function(&regions, &(struct jit_function){start, end, "f", "", "", {0}}, false);
        for (uint64_t address = start; address < end; address++)
            for (uint64_t old = model[address], gone = old; old && model[gone] == old; gone++)
                model[gone] = 0;
        for (uint64_t address = start; address < end; address++)
            model[address] = start;
        for (uint64_t address = 0; address < SPACE + LONGEST; address++) {
            const struct jit_region *region = jit_regions_find(&regions, address);
            assert_int_equal(region ? region->start : 0, model[address]);
        }
    }
}

RUN_TESTS(cmocka_unit_test(the_names_of_numba),
          cmocka_unit_test(a_function_takes_the_place_of_all_that_it_overlaps))
