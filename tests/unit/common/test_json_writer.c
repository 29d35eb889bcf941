#include "common/base/cleanup.h"
#include "common/base/json_writer.h"
#include "unit.h"

TEST(commas_do_not_depend_on_what_is_still_in_the_buffer)
{
    SCOPED(drop_vec) buffer out = {0};
    struct json json = {.out = &out};
    json_begin_object(&json);
    json_string(json_key(&json, "a"), "\"[");
    json_begin_array(json_key(&json, "b"));
    assert_string_equal(out.at, "{\"a\": \"\\\"[\", \"b\": [");

    out.count = 0;
    json_integer(&json, -1);
    json_begin_array(&json);
    json_end(&json);
    json_new_line(&json, 1);
    json_null(&json);
    json_end(&json);
    json_bool(json_key(&json, "c"), true);
    json_end(&json);
    assert_string_equal(out.at, "-1,[],\n null], \"c\": true}");
}

TEST(a_second_writer_goes_on_inside_open_brackets)
{
    SCOPED(drop_vec) buffer out = {0};
    struct json json = json_resume(&out, "{[");
    json_double(&json, 2);
    json_end(&json);
    json_end(&json);
    assert_string_equal(out.at, ",2.0]}");
}

RUN_TESTS(cmocka_unit_test(commas_do_not_depend_on_what_is_still_in_the_buffer),
          cmocka_unit_test(a_second_writer_goes_on_inside_open_brackets))
