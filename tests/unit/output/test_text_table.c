#include "common/base/clock.h"
#include "output/text/text_table.h"
#include "unit.h"

static const struct column columns[] = {
    {.name = "name", .heading = "job", .type = COLUMN_TEXT},
    {.name = "took_s", .heading = "took", .type = COLUMN_SECONDS},
    {.name = "id", .type = COLUMN_NUMBER},
    {.name = "runs", .heading = "runs", .type = COLUMN_COUNT},
};

static void add_row(struct table *table, const char *name, int64_t took_ns, int64_t runs)
{
    table_add_row(table, 0, 0);
    table_put_text(table, name);
    table_put_number(table, took_ns);
    table_put_number(table, 7);
    table_put_number(table, runs);
}

static void assert_drawn_as(const struct layout *layout, int64_t limit, size_t width, const char *expected)
{
    SCOPED(table_fini) struct table table = {0};
    table_add_columns(&table, columns, COUNT_OF(columns));
    add_row(&table, "load", 3 * SECOND, 1200);
    add_row(&table, "save", SECOND, 5);
    SCOPED(drop_vec) buffer out = {0};
    struct report report = {.view = &(struct view){.layout = layout}, .table = &table, .limit = limit};
    draw_table(&(struct page){.out = &out, .width = width}, &report);
    assert_string_equal(out.at, expected);
}

TEST(a_view_without_a_layout_shows_its_numbers_and_then_its_texts)
{
    assert_drawn_as(NULL, LIMIT_DEFAULT, 0,
                    "\n"
                    "  took   runs  job\n"
                    "3.00 s  1,200  load\n"
                    "1.00 s      5  save\n");
}

TEST(the_rows_beyond_the_limit_are_counted)
{
    assert_drawn_as(NULL, 1, 0,
                    "\n"
                    "  took   runs  job\n"
                    "3.00 s  1,200  load\n"
                    "… 1 more row; --limit 0 shows all\n");
}

static void choose_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    (void)rows;
    const struct shown_column shown[] = {
        {.name = "name"},
        {.name = "took_s", .as = AS_SHARE, .whole = 5 * SECOND},
        {.name = "id", .is_hidden = true},
        {.name = "runs", .fit = FIT_RIGHT_OPTIONAL},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

TEST(optional_columns_give_way_on_a_narrow_screen)
{
    const struct layout layout = {.choose_columns = choose_columns, .usual_rows = 2};
    assert_drawn_as(&layout, LIMIT_DEFAULT, 80,
                    "\n"
                    "job   share           runs\n"
                    "load  60.0%  ██████  1,200\n"
                    "save  20.0%  ██          5\n");
    assert_drawn_as(&layout, LIMIT_DEFAULT, 12,
                    "\n"
                    "job   share\n"
                    "load  60.0%\n"
                    "save  20.0%\n");
}

RUN_TESTS(cmocka_unit_test(a_view_without_a_layout_shows_its_numbers_and_then_its_texts),
          cmocka_unit_test(the_rows_beyond_the_limit_are_counted),
          cmocka_unit_test(optional_columns_give_way_on_a_narrow_screen))
