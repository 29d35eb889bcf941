#include <fnmatch.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "unit.h"

static void fill(uint64_t *seed, char *text, size_t room, const char *alphabet)
{
    size_t length = random_below(seed, room);
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[random_below(seed, strlen(alphabet))];
    text[length] = '\0';
}

TEST(any_bytes_survive_decoding_and_their_printable_form_is_clean)
{
    for (uint64_t round = 0, seed = 0; round < 20000; round++) {
        char text[9];
        fill(&seed, text, sizeof text, "a\n\x1b\x80\x9b\xa0\xbf\xc0\xc2\xe0\xed\xf0\xf4\xff");
        SCOPED(drop_vec) buffer back = {0}, printable = {0};
        for (const char *next = text; *next;)
            text_add_character(&back, text_next(&next));
        assert_string_equal(buffer_text(&back), text);
        text_add_printable(&printable, text);
        for (const char *next = printable.at; *next;) {
            uint32_t character = text_next(&next);
            assert_true(character >= ' ' && character != 0x9b && !text_is_stray_byte(character));
        }
    }
}

TEST(wildcards_agree_with_fnmatch)
{
    for (uint64_t round = 0, seed = 0; round < 50000; round++) {
        char pattern[7], text[8];
        fill(&seed, pattern, sizeof pattern, "ab*?");
        fill(&seed, text, sizeof text, "ab*");
        assert_int_equal(text_matches(pattern, text), fnmatch(pattern, text, 0) == 0);
    }
    assert_true(text_matches("[g?]", "[gé]"));
}

TEST(times_need_a_unit)
{
    struct error err;
    int64_t time_ns;
    assert_true(units_parse_time("1.5MS", &time_ns, &err));
    assert_int_equal(time_ns, 1500 * MICROSECOND);
    const char *const wrong[] = {"", "4", "ms", "-1s", "1e3s", "0x1s", "1.2.3s", "nans", "99999999999h"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        assert_false(units_parse_time(wrong[i], &time_ns, &err));
}

TEST(clock_times)
{
    struct error err;
    int64_t unix_ns, near_ns = 1000000000 * SECOND; // 2001-09-09T01:46:40Z
    assert_true(units_parse_clock_time("2001-09-09T03:46:40.25+02:00", 0, &unix_ns, &err));
    assert_int_equal(unix_ns, near_ns + 250 * MILLISECOND);
    assert_true(units_parse_clock_time("23:46:40Z", near_ns, &unix_ns, &err));
    assert_int_equal(unix_ns, near_ns - 7200 * SECOND);
    assert_false(units_parse_clock_time("2001-09-09T25:00", 0, &unix_ns, &err));
}

TEST(numbers_read_well)
{
    assert_string_equal(units_format_count(1234567).text, "1,234,567");
    assert_string_equal(units_format_time(0.99996).text, "1.00 s");
    assert_string_equal(units_format_size(1536).text, "1.5 KiB");
}

RUN_TESTS(cmocka_unit_test(any_bytes_survive_decoding_and_their_printable_form_is_clean),
          cmocka_unit_test(wildcards_agree_with_fnmatch), cmocka_unit_test(times_need_a_unit),
          cmocka_unit_test(clock_times), cmocka_unit_test(numbers_read_well))
