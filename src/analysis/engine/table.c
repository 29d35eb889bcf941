#include "analysis/engine/table.h"

#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/numbers.h"

void table_add_column(struct table *table, const char *name, enum column_type type)
{
    vec_push(&table->columns, {.name = name, .type = type});
}

void table_add_internal_column(struct table *table, const char *name, enum column_type type)
{
    vec_push(&table->columns, {.name = name, .type = type, .internal = true});
}

void table_add_columns(struct table *table, const struct column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        vec_push(&table->columns, columns[i]);
}

void table_add_frame_columns(struct table *table)
{
    table_add_column(table, "function", COLUMN_TEXT);
    table_add_column(table, "module", COLUMN_TEXT);
    table_add_column(table, "file", COLUMN_TEXT);
    table_add_column(table, "line", COLUMN_NUMBER);
    table_add_column(table, "kind", COLUMN_TEXT);
    table_add_internal_column(table, "package", COLUMN_TEXT);
    table_add_internal_column(table, "origin", COLUMN_NUMBER);
}

uint32_t table_add_row(struct table *table, uint32_t parent, uint32_t section)
{
    uint32_t id = (uint32_t)table->rows.count + 1;
    vec_push(&table->rows, {table->cells.count, id, parent, section});
    return id;
}

void table_put_number(struct table *table, int64_t number)
{
    vec_push(&table->cells, {.number = number, .text = ""});
}

void table_put_absent(struct table *table)
{
    vec_push(&table->cells, {.absent = true, .text = ""});
}

void table_put_text(struct table *table, const char *text)
{
    vec_push(&table->cells, {.text = text});
}

void table_put_json(struct table *table, const char *json)
{
    // Read as integers, the bits of doubles sort as the doubles do, once those of negative ones are inverted.
    int64_t bits = (int64_t)double_to_bits(strtod(json, NULL));
    vec_push(&table->cells, {.number = bits < 0 ? bits ^ INT64_MAX : bits, .text = json, .is_json = true});
}

void table_put_label(struct table *table, const struct frame_label *label)
{
    table_put_text(table, label->function);
    table_put_text(table, label->module);
    table_put_text(table, label->file);
    table_put_number(table, label->line);
    table_put_text(table, label->kind);
    table_put_text(table, label->package ? label->package : "");
    table_put_number(table, label->origin);
}

void table_put_frames(struct table *table, const struct frame_label *frames, size_t count)
{
    vec_push(&table->cells, {.number = (int64_t)count, .text = "", .first_frame = table->frames.count});
    for (size_t i = 0; i < count; i++)
        vec_push(&table->frames, frames[i]);
}

// The number of columns if there is no such column.
static size_t find_column(const struct table *table, const char *name)
{
    size_t index = 0;
    while (index < table->columns.count && strcmp(table->columns.at[index].name, name) != 0)
        index++;
    return index;
}

static size_t require_column(const struct table *table, const char *name)
{
    size_t index = find_column(table, name);
    if (index == table->columns.count) {
        fprintf(stderr, "plait: internal error: a table has no column '%s'\n", name);
        abort();
    }
    return index;
}

bool table_has_column(const struct table *table, const char *column)
{
    return find_column(table, column) < table->columns.count;
}

void table_publish_column(struct table *table, const char *name)
{
    table->columns.at[require_column(table, name)].internal = false;
}

const struct column *table_column(const struct table *table, const char *name)
{
    return &table->columns.at[require_column(table, name)];
}

const struct cell *table_cell(const struct table *table, size_t row, const char *column)
{
    size_t index = require_column(table, column);
    return &table->cells.at[table->rows.at[row].first_cell + index];
}

int64_t table_number(const struct table *table, size_t row, const char *column)
{
    return table_cell(table, row, column)->number;
}

const char *table_text(const struct table *table, size_t row, const char *column)
{
    return table_cell(table, row, column)->text;
}

const char *table_optional_text(const struct table *table, size_t row, const char *column)
{
    return table_has_column(table, column) ? table_text(table, row, column) : "";
}

struct frame_label table_label(const struct table *table, size_t row)
{
    const char *package = table_text(table, row, "package");
    return (struct frame_label){
        .function = table_text(table, row, "function"),
        .module = table_text(table, row, "module"),
        .file = table_text(table, row, "file"),
        .kind = table_text(table, row, "kind"),
        .package = *package ? package : NULL,
        .line = (int32_t)table_number(table, row, "line"),
        .origin = (int32_t)table_number(table, row, "origin"),
    };
}

struct sort_key {
    struct row row;
    int64_t number;
    const char *text;
    size_t position;
    bool texts_downwards;
};

static int compare_keys(const void *left, const void *right)
{
    const struct sort_key *a = left, *b = right;
    if (a->row.parent != b->row.parent)
        return COMPARE(a->row.parent, b->row.parent);
    if (a->row.section != b->row.section)
        return COMPARE(a->row.section, b->row.section);
    if (a->number != b->number)
        return COMPARE(a->number, b->number);
    int order = a->texts_downwards ? strcmp(b->text, a->text) : strcmp(a->text, b->text);
    return order ? order : COMPARE(a->position, b->position);
}

// Puts the rows in depth-first order. `keys` has siblings together. Trees can be too deep for recursion.
static void emit_depth_first(struct table *table, const struct sort_key *keys)
{
    size_t count = table->rows.count;
    SCOPED(drop_memory) size_t *next_child = alloc_zeroed(count + 1, sizeof *next_child);
    for (size_t i = count; i-- > 0;)
        next_child[keys[i].row.parent] = i;
    SCOPED(drop_vec) id_vec path = {0};
    vec_push(&path, 0);
    for (size_t emitted = 0; path.count;) {
        uint32_t parent = path.at[path.count - 1];
        size_t child = next_child[parent]++;
        if (child < count && keys[child].row.parent == parent) {
            table->rows.at[emitted++] = keys[child].row;
            vec_push(&path, keys[child].row.id);
        } else {
            path.count--;
        }
    }
}

static void sort_rows(struct table *table, size_t column_index, bool upwards, bool texts_downwards)
{
    SCOPED(drop_memory) struct sort_key *keys = alloc_zeroed(table->rows.count, sizeof *keys);
    for (size_t i = 0; i < table->rows.count; i++) {
        const struct cell *cell = &table->cells.at[table->rows.at[i].first_cell + column_index];
        int64_t number = upwards ? cell->number : ~cell->number; // unlike minus, ~ cannot overflow
        keys[i] = (struct sort_key){table->rows.at[i], number, cell->text, i, texts_downwards};
    }
    qsort(keys, table->rows.count, sizeof *keys, compare_keys);
    emit_depth_first(table, keys);
}

static void sort_by(struct table *table, size_t column_index)
{
    enum column_type type = table->columns.at[column_index].type;
    sort_rows(table, column_index, type == COLUMN_NUMBER || type == COLUMN_MOMENT, false);
}

void table_order(struct table *table, size_t column, bool downwards)
{
    sort_rows(table, column, !downwards, downwards);
}

void table_rank(struct table *table, const char *column)
{
    sort_by(table, require_column(table, column));
}

bool table_sort(struct table *table, const char *column, struct error *err)
{
    SCOPED(drop_vec) text_vec names = {0};
    SCOPED(drop_vec) VEC(size_t) indices = {0};
    for (size_t i = 0; i < table->columns.count; i++) {
        if (!table->columns.at[i].internal) {
            vec_push(&names, table->columns.at[i].name);
            vec_push(&indices, i);
        }
    }
    size_t chosen;
    if (!choice_find(CHOICES(names.at, names.count), "column", column, &chosen, err) || !indices.at)
        return false;
    sort_by(table, indices.at[chosen]);
    return true;
}

void table_limit(struct table *table, size_t count)
{
    size_t all = table->rows.count;
    if (count < all && table->ranked_by) {
        // An ancestor ranks at least as high as its descendants, and comes before them.
        SCOPED(drop_memory) struct sort_key *keys = alloc_zeroed(all, sizeof *keys);
        SCOPED(drop_memory) bool *kept = alloc_zeroed(all, sizeof *kept);
        for (size_t i = 0; i < all; i++)
            keys[i] = (struct sort_key){
                .number = ~table_number(table, i, table->ranked_by), .text = "", .position = i};
        qsort(keys, all, sizeof *keys, compare_keys);
        for (size_t i = 0; i < count; i++)
            kept[keys[i].position] = true;
        for (size_t from = 0, to = 0; from < all; from++)
            if (kept[from])
                table->rows.at[to++] = table->rows.at[from];
    }
    table->rows.count = MIN(all, count);
    table->left_out += all - table->rows.count;
}

void table_fini(struct table *table)
{
    vec_fini(&table->columns);
    vec_fini(&table->rows);
    vec_fini(&table->cells);
    vec_fini(&table->frames);
    if (table->appendix)
        table_fini(table->appendix);
    free(MOVE(table->appendix));
}
