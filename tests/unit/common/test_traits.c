// Checks the table of traits against each version's own headers, as layouts.inc has them, and against the
// releases in which CPython changed.
#include "common/cpython/layout.h"
#include "common/cpython/traits.h"
#include "unit.h"

TEST(each_trait_has_its_versions)
{
    for (uint32_t minor = 0; minor <= 255; minor++) {
        const bool expected[] = {
            [CPYTHON_IS_PYTHON_2] = minor == 0,
            [CPYTHON_HAS_RUNTIME_STRUCT] = minor >= 7,
            [CPYTHON_HAS_UNSTABLE_RUNTIME_STRUCT] = minor == 7,
            [CPYTHON_HAS_PATCH_LEVEL] = minor >= 11,
            [CPYTHON_HAS_DEBUG_OFFSETS] = minor >= 13,
            [CPYTHON_HAS_GC_FLAG] = minor >= 7,
            [CPYTHON_HAS_JIT] = minor >= 13,
            [CPYTHON_HAS_ALLOCATOR_HOOKS] = minor != 0,
            [CPYTHON_REPORTS_INITIALIZED_LAST] = minor >= 7,
            [CPYTHON_OVERLOOKS_SIGNALS] = minor >= 9 && minor <= 12,
            [CPYTHON_HAS_FRAME_OBJECTS] = minor <= 10,
            [CPYTHON_COUNTS_INSTRUCTIONS] = minor == 10,
            [CPYTHON_HAS_QUALIFIED_NAMES] = minor >= 11,
            [CPYTHON_HAS_CODE_VERSIONS] = minor >= 12,
            [CPYTHON_HAS_IMMORTAL_OBJECTS] = minor >= 12,
            [CPYTHON_HAS_SIGNED_LINE_STEPS] = minor >= 6,
            [CPYTHON_HAS_LINE_RANGES] = minor == 10,
            [CPYTHON_HAS_LOCATION_TABLE] = minor >= 11,
            [CPYTHON_HAS_COMPARISON_MASKS] = minor >= 12,
            [CPYTHON_HAS_COMPARISON_FLAG] = minor >= 13,
            [CPYTHON_CAN_FOLLOW_CALLS] = minor >= 8,
            [CPYTHON_HAS_TWO_ARGUMENT_EVALUATOR] = minor == 8,
            [CPYTHON_EVALUATES_INTERPRETER_FRAMES] = minor == 11,
            [CPYTHON_HAS_MONITORING] = minor >= 12,
            [CPYTHON_HAS_FOLLOWABLE_GIL] = minor >= 7,
            [CPYTHON_HAS_GIL_PER_INTERPRETER] = minor >= 12,
            [CPYTHON_HAS_PARKING_LOCKS] = minor >= 13,
            [CPYTHON_HAS_COMPACT_DICTS] = minor >= 6,
            [CPYTHON_HAS_SIPHASH_1_3] = minor >= 11,
            [CPYTHON_HAS_VALUES_POINTER] = minor == 11,
            [CPYTHON_HAS_TAGGED_VALUES_POINTER] = minor == 12,
            [CPYTHON_HAS_AWAITING_STATE] = minor >= 13,
            [CPYTHON_HAS_VALUE_ABOVE_AWAITED] = minor >= 15,
            [CPYTHON_HAS_TASK_SET] = minor >= 7,
            [CPYTHON_HAS_TASK_NAMES] = minor >= 8,
            [CPYTHON_HAS_LAZY_TASK_NAMES] = minor >= 12,
            [CPYTHON_HAS_EAGER_TASKS] = minor >= 12,
            [CPYTHON_HAS_MANAGED_FUTURE_DICT] = minor >= 13,
            [CPYTHON_HAS_LINKED_TASKS] = minor >= 14,
        };
        _Static_assert(sizeof expected / sizeof expected[0] == CPYTHON_TRAIT_COUNT, "a trait is not tested");
        for (int trait = 0; trait < CPYTHON_TRAIT_COUNT; trait++)
            if (cpython_has_trait(minor, trait) != expected[trait])
                fail_msg("trait %d is wrong for minor version %u", trait, minor);
    }
}

TEST(only_python_2_is_version_0)
{
    assert_int_equal(cpython_minor_of(0x020712f0), 0);
    assert_int_equal(cpython_minor_of(0x030700f0), 7);
    // A trait that was left out of the table would seem to be Python 2's alone.
    for (int trait = 0; trait < CPYTHON_TRAIT_COUNT; trait++)
        assert_int_equal(cpython_versions_with[trait].last == 0, trait == CPYTHON_IS_PYTHON_2);
}

TEST(traits_agree_with_the_layouts)
{
    int checked = 0;
    for (uint32_t minor = 0; minor <= 255; minor++) {
        const struct cpython_layout *layout = cpython_layout_find(3U << 24 | minor << 16, false);
        if (!layout)
            continue;
        const struct cpython_offsets *at = &layout->offsets;
        assert_int_equal(cpython_has_trait(minor, CPYTHON_HAS_RUNTIME_STRUCT), at->runtime_size != 0);
        assert_int_equal(cpython_has_trait(minor, CPYTHON_HAS_FRAME_OBJECTS), at->frame_owner == 0);
        assert_int_equal(cpython_has_trait(minor, CPYTHON_HAS_CODE_VERSIONS), at->code_version != 0);
        assert_int_equal(cpython_has_trait(minor, CPYTHON_HAS_GIL_PER_INTERPRETER), at->interpreter_gil != 0);
        assert_int_equal(cpython_has_trait(minor, CPYTHON_HAS_DEBUG_OFFSETS),
                         layout->stated_at.thread_next != 0);
        checked++;
    }
    assert_true(checked >= 11);
}

RUN_TESTS(cmocka_unit_test(each_trait_has_its_versions), cmocka_unit_test(only_python_2_is_version_0),
          cmocka_unit_test(traits_agree_with_the_layouts))
