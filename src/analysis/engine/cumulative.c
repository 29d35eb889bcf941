#include "analysis/engine/cumulative.h"

#include "common/base/numbers.h"

void cumulative_cut(struct table *table, size_t column, double percent, int64_t unit)
{
    size_t old_width = table->columns.count - 1;
    size_t kept = 0;
    table_order(table, column, true);
    int64_t whole = 0, sum = 0;
    vec_each (row, &table->rows)
        whole += table->cells.at[row->first_cell + column].number;
    for (; kept < table->rows.count && 100.0 * (double)sum < percent * (double)whole; kept++) {
        // A row's cells lie together, so it moves to the end to get one more.
        size_t old_first = table->rows.at[kept].first_cell;
        table->rows.at[kept].first_cell = table->cells.count;
        for (size_t i = 0; i < old_width; i++) {
            struct cell cell = table->cells.at[old_first + i];
            vec_push(&table->cells, cell);
        }
        sum += table->cells.at[old_first + column].number;
        table_put_number(table, whole > 0 ? part_of(unit, sum, whole) : 0);
    }
    table->rows.count = kept;
}
