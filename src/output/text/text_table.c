#include "output/text/text_table.h"

#include <inttypes.h>

static const char *heading_of(const struct table *table, const struct shown_column *shown)
{
    if (shown->heading)
        return shown->heading;
    switch (shown->as) {
    case AS_SHARE:
        return "share";
    case AS_ERROR:
        return "";
    case AS_FUNCTION:
        return "function";
    case AS_PLACE:
        return "where";
    default: {
        const struct column *declared = table_column(table, shown->name);
        return declared->heading ? declared->heading : declared->name;
    }
    }
}

// How the column is aligned, and at which end its texts are cut on a narrow terminal.
static enum fit fit_of(const struct table *table, const struct shown_column *shown)
{
    if (shown->fit != FIT_BY_TYPE)
        return shown->fit;
    if (shown->as == AS_FUNCTION)
        return FIT_CUT_END;
    if (shown->as == AS_PLACE)
        return FIT_CUT_START;
    enum column_type type = table_column(table, shown->name)->type;
    return type == COLUMN_TEXT || type == COLUMN_FRAMES ? FIT_CUT_END : FIT_RIGHT;
}

void text_table_begin(struct text_table *out, const struct report *report, const struct table *table,
                      const struct layout *layout)
{
    size_t count = MIN(table->rows.count, text_row_limit(report, layout->usual_rows));
    *out = (struct text_table){.report = report, .rows = {report->selection, table, count}};
    layout->choose_columns(&out->rows, &out->columns);
    vec_each (shown, &out->columns) {
        if (shown->as == AS_FUNCTION)
            out->function_column = out->grid.fits.count;
        grid_add_column(&out->grid, heading_of(table, shown), fit_of(table, shown));
        if (shown->as == AS_SHARE)
            grid_add_column(&out->grid, "", FIT_LEFT_OPTIONAL); // for its bar
    }
}

static void write_value(const struct report *report, const char *column, struct shown_cell *out)
{
    const struct cell *cell = table_cell(out->table, out->row, column);
    int64_t number = out->number;
    if (cell->absent)
        return;
    switch (table_column(out->table, column)->type) {
    case COLUMN_TEXT:
        buffer_add_text(&out->text, cell->text);
        break;
    case COLUMN_SECONDS:
        buffer_add_text(&out->text, number ? units_format_time((double)number / 1e9).text : "");
        break;
    case COLUMN_BYTES:
        buffer_add_text(&out->text, number ? units_format_size((double)number).text : "");
        break;
    case COLUMN_COUNT:
        buffer_add_text(&out->text, units_format_count(number).text);
        break;
    case COLUMN_MOMENT:
        buffer_printf(&out->text, "%.6f s", (double)number / 1e9);
        break;
    case COLUMN_HASH:
        buffer_printf(&out->text, "%" PRIx64, (uint64_t)number);
        break;
    case COLUMN_FRAMES: { // a cell has room for the innermost frame only
        const struct frame_label *frames = out->table->frames.at + cell->first_frame;
        buffer_add_text(&out->text, number ? text_name(report, &frames[number - 1]) : "");
        break;
    }
    default:
        buffer_printf(&out->text, "%" PRId64, number);
    }
}

static void write_percent(int64_t whole, struct shown_cell *out)
{
    buffer_printf(&out->text, "%.0f%%", 100.0 * (double)out->number / (double)MAX(whole, 1));
    if (!out->number)
        out->style = STYLE_FAINT;
}

static void write_error(int64_t whole, struct shown_cell *out)
{
    double percent = whole > 0 ? 100.0 * (double)out->number / (double)whole : 0;
    if (percent >= 0.5)
        buffer_printf(&out->text, "±%.0f%%", percent);
}

static void add_named_cell(struct text_table *text, const struct shown_column *shown, size_t row)
{
    const struct table *table = text->rows.table;
    struct shown_cell cell = {.selection = text->rows.selection,
                              .table = table,
                              .row = row,
                              .number = table_number(table, row, shown->name),
                              .style = shown->style};
    if (shown->minus)
        cell.number -= table_number(table, row, shown->minus);

    if (shown->as == AS_VALUE) {
        write_value(text->report, shown->name, &cell);
    } else if (shown->as == AS_PERCENT) {
        write_percent(table_number(table, row, shown->of), &cell);
    } else if (shown->as == AS_ERROR) {
        write_error(table_number(table, row, shown->of), &cell);
    } else if (shown->style == STYLE_PLAIN && table_has_column(table, "origin")) {
        // Only rows that stand for a frame have the column "origin". Their bar gets the frame's colour.
        struct frame_label frame = table_label(table, row);
        cell.style = layout_frame_style(&frame);
    }
    if (shown->adjust)
        shown->adjust(&cell);

    if (shown->as == AS_SHARE)
        grid_add_share(&text->grid, cell.style, cell.number, shown->whole);
    else
        grid_add(&text->grid, cell.style, "%s", cell.text.count ? cell.text.at : "");
    vec_fini(&cell.text);
}

void text_table_add_row(struct text_table *text, size_t row)
{
    vec_each (shown, &text->columns) {
        if (shown->name) {
            add_named_cell(text, shown, row);
            continue;
        }
        struct frame_label frame = table_label(text->rows.table, row);
        if (shown->as == AS_FUNCTION)
            grid_add_function(&text->grid, text->report, &frame);
        else
            grid_add_place(&text->grid, text->report, &frame);
    }
}

void text_table_add_numbers(struct text_table *text, size_t row)
{
    for (size_t i = 0; i < text->columns.count && text->columns.at[i].name; i++)
        add_named_cell(text, &text->columns.at[i], row);
}

void text_table_draw(struct text_table *text, struct page *page)
{
    grid_draw(&text->grid, page);
    vec_fini(&text->columns);
}

void text_draw_laid_out(struct page *page, const struct report *report, const struct table *table,
                        const struct layout *layout)
{
    SCOPED(drop_vec) text_vec paragraphs = {0};
    if (layout->introduce)
        layout->introduce(report->selection, &paragraphs);
    vec_each (paragraph, &paragraphs)
        page_paragraph(page, STYLE_PLAIN, 0, "%s", *paragraph);
    page_gap(page);
    if (layout->title)
        page_line(page, STYLE_STRONG, "%s", layout->title);

    struct text_table text;
    text_table_begin(&text, report, table, layout);
    for (size_t row = 0; row < text.rows.count; row++)
        if (!layout->skips_row || !layout->skips_row(table, row))
            text_table_add_row(&text, row);
    text_table_draw(&text, page);

    if (layout->noun)
        text_left_out(page, table->rows.count - text.rows.count + table->left_out, layout->noun);
    if (layout->footnote)
        page_paragraph(page, STYLE_FAINT, 0, "%s", layout->footnote);
}

void draw_table(struct page *page, const struct report *report)
{
    const struct table *appendix = report->table->appendix;
    text_draw_laid_out(page, report, report->table, view_layout(report->view));
    if (report->view->appendix_layout && appendix->rows.count)
        text_draw_laid_out(page, report, appendix, report->view->appendix_layout);
}
