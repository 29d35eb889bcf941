#include "analysis/engine/table.h"
#include "unit.h"

static void make_tree(uint64_t *seed, struct table *table)
{
    table_add_column(table, "depth", COLUMN_NUMBER);
    table_add_column(table, "total", COLUMN_SECONDS);
    table->ranked_by = "total";
    for (uint64_t rows = 0, count = random_below(seed, 60); rows < count; rows++) {
        uint32_t parent = (uint32_t)random_below(seed, rows + 1);
        table_add_row(table, parent, 0);
        table_put_number(table, parent ? table_number(table, parent - 1, "depth") + 1 : 0);
        table_put_number(table,
                         (int64_t)random_below(
                             seed, parent ? (uint64_t)table_number(table, parent - 1, "total") + 1 : 20));
    }
}

static void check_print_order(const struct table *table)
{
    size_t path[64] = {0}, depth_before = 0;
    for (size_t row = 0; row < table->rows.count; row++) {
        size_t depth = (size_t)table_number(table, row, "depth");
        assert_true(depth <= depth_before + (row > 0));
        assert_int_equal(table->rows.at[row].parent, depth ? table->rows.at[path[depth - 1]].id : 0);
        if (row > 0 && depth <= depth_before)
            assert_true(table_number(table, path[depth], "total") >= table_number(table, row, "total"));
        path[depth_before = depth] = row;
    }
}

TEST(a_tree_stays_a_tree_when_sorted_and_limited)
{
    for (uint64_t round = 0, seed = 0; round < 500; round++) {
        SCOPED(table_fini) struct table table = {0};
        struct error err;
        make_tree(&seed, &table);
        size_t count = table.rows.count, limit = random_below(&seed, 60);
        assert_true(table_sort(&table, "total", &err));
        check_print_order(&table);
        table_limit(&table, limit);
        assert_int_equal(table.rows.count, count < limit ? count : limit);
        check_print_order(&table);
    }
}

RUN_TESTS(cmocka_unit_test(a_tree_stays_a_tree_when_sorted_and_limited))
