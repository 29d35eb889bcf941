#include "common/base/numbers.h"
#include "record/stacks/interleave.h"
#include "unit.h"

// Locations are letters: native frames small, Python frames capital, and "e" the eval loop. In
// `python` a digit is a boundary inside that native frame, and "-" one that is not on the stack.
static void expect(const char *native, const char *python, struct interleave_input input,
                   const char *expected)
{
    struct native_stack stack = {.whole = !input.native_gap};
    for (size_t i = 0; native[i]; i++)
        vec_push(&stack.frames, {(uint32_t)native[i], native[i] == 'e', native[i] == 'g',
                                 native[i + 1] ? 100 * (i + 2) : 0, NULL, POOL_WORKS, 0, NULL});
    struct python_step steps[16];
    for (const char *c = python; *c; c++)
        steps[input.python_count++] = (struct python_step){*c >= 'A' ? (uint32_t)*c : 0,
                                                           *c == '-' ? 5 : 100 * (uint64_t)(*c - '0') + 150};
    input.native = &stack;
    input.python = steps;
    input.stack_start = 100;
    input.stack_end = 2000;

    SCOPED(drop_vec) id_vec out = {0};
    interleave_stacks(&input, &out);
    char actual[32] = "";
    for (size_t i = 0; i < out.count; i++)
        actual[i] = (char)out.at[i];
    vec_fini(&stack.frames);
    assert_string_equal(actual, expected);
}

TEST(groups_go_to_the_frame_that_holds_their_boundary_whatever_its_name)
{
    expect("axbxm", "DC1BA3-", (struct interleave_input){.has_boundaries = true}, "axDCbxBAm");
    expect("axm", "C-B1", (struct interleave_input){.has_boundaries = true, .in_gc = '#'}, "ax#CBm");
}

TEST(a_collection_is_marked_where_it_happens)
{
    expect("xgxm", "D0A2", (struct interleave_input){.has_boundaries = true, .in_gc = '#'}, "xD#gxAm");
    expect("abm", "-", (struct interleave_input){.has_boundaries = true, .in_gc = '#'}, "#abm");
}

TEST(python_frames_outlive_a_failed_unwinding)
{
    expect("axb", "C1BA7", (struct interleave_input){.has_boundaries = true, .native_gap = '?'}, "axCb?BA");
    expect("aeb", "CBA", (struct interleave_input){.native_gap = '?'}, "aeCb?BA");
}

TEST(an_eval_frame_that_is_only_starting_gets_no_python_frame)
{
    expect("ebeem", "BA", (struct interleave_input){0}, "ebeBeAm");
}

TEST(a_cut_python_stack_ends_in_its_marker)
{
    expect("aebem", "C1BB", (struct interleave_input){.has_boundaries = true, .python_gap = '!'}, "aeCbeBB!");
}

RUN_TESTS(cmocka_unit_test(groups_go_to_the_frame_that_holds_their_boundary_whatever_its_name),
          cmocka_unit_test(a_collection_is_marked_where_it_happens),
          cmocka_unit_test(python_frames_outlive_a_failed_unwinding),
          cmocka_unit_test(an_eval_frame_that_is_only_starting_gets_no_python_frame),
          cmocka_unit_test(a_cut_python_stack_ends_in_its_marker))
