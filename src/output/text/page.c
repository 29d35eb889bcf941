#include "output/text/page.h"

#include <stdarg.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/text.h"

// These are widths, in the columns of a terminal.
enum {
    GUTTER = 2,       // between the columns of a grid
    NARROWEST = 8,    // of a paragraph's line
    COMFORTABLE = 18, // names are not cut below this while optional columns can still be left out
    PARAGRAPH_WIDTH = 100,
    WIDEST_PADDING = 64,
};

__attribute__((format(printf, 1, 0))) static char *printable(const char *format, va_list arguments)
{
    char *raw;
    buffer out = {0};
    if (vasprintf(&raw, format, arguments) < 0)
        return alloc_text("");
    text_add_printable(&out, raw);
    free(raw);
    return out.at;
}

// Formats the variable arguments of the function that it is used in. The caller frees the text.
#define PRINTABLE(format) \
    ({ \
        va_list arguments; \
        va_start(arguments, format); \
        char *text_ = printable(format, arguments); \
        va_end(arguments); \
        text_; \
    })

static void add_styled(struct page *page, enum style style, const char *text, size_t size)
{
    static const char *const codes[] = {
        [STYLE_STRONG] = "1",  [STYLE_FAINT] = "2",   [STYLE_PYTHON] = "36",
        [STYLE_NATIVE] = "33", [STYLE_MARKER] = "35", [STYLE_WARNING] = "1;31"};
    bool styled = page->colour && codes[style] && size;
    if (styled)
        buffer_printf(page->out, "\033[%sm", codes[style]);
    buffer_add(page->out, text, size);
    if (styled)
        buffer_add_text(page->out, "\033[0m");
}

// How many bytes of `text` fit into `width` columns.
static size_t fitting(const char *text, size_t width)
{
    const char *end = text;
    for (const char *next = text; *next; end = next) {
        size_t character_width = text_character_width(text_next(&next));
        if (character_width > width)
            break;
        width -= character_width;
    }
    return (size_t)(end - text);
}

// Adds a text, cut to `width` with an ellipsis if need be. Returns how wide it came out.
static size_t add_cut(struct page *page, enum style style, const char *text, size_t width, bool keep_end)
{
    size_t whole = text_width(text);
    SCOPED(drop_vec) buffer cut = {0};
    if (whole <= width) {
        buffer_add_text(&cut, text);
    } else if (width > 0 && keep_end) {
        while (whole > width - 1)
            whole -= text_character_width(text_next(&text));
        buffer_printf(&cut, "…%s", text);
    } else if (width > 0) {
        buffer_printf(&cut, "%.*s…", (int)fitting(text, width - 1), text);
    }
    add_styled(page, style, buffer_text(&cut), cut.count);
    return text_width(cut.at);
}

static void end_line(struct page *page)
{
    while (page->out->count && page->out->at[page->out->count - 1] == ' ')
        page->out->count--;
    buffer_add_text(page->out, "\n");
}

void page_paragraph(struct page *page, enum style style, size_t hanging, const char *format, ...)
{
    SCOPED(drop_memory) char *whole = PRINTABLE(format);
    size_t width = page->width ? MIN(page->width, PARAGRAPH_WIDTH) : SIZE_MAX;
    size_t indent = 0;
    for (const char *text = whole; *text; indent = hanging) {
        size_t size = fitting(text, MAX(width - MIN(indent, width), NARROWEST));
        const char *space = text[size] ? memrchr(text, ' ', size + 1) : NULL;
        if (space && space > text + strspn(text, " "))
            size = (size_t)(space - text);
        buffer_printf(page->out, "%*s", (int)indent, "");
        add_styled(page, style, text, size);
        end_line(page);
        text += size + strspn(text + size, " ");
    }
}

void page_line(struct page *page, enum style style, const char *format, ...)
{
    SCOPED(drop_memory) char *text = PRINTABLE(format);
    add_cut(page, style, text, page->width ? page->width : SIZE_MAX, false);
    end_line(page);
}

void page_command(struct page *page, const char *command)
{
    buffer_add_text(page->out, "  ");
    text_add_printable(page->out, command);
    end_line(page);
}

void page_gap(struct page *page)
{
    buffer_add_text(page->out, "\n");
}

void grid_add_column(struct grid *grid, const char *heading, enum fit fit)
{
    vec_push(&grid->fits, fit);
    grid->has_headings = heading != NULL;
    if (heading)
        grid_add(grid, STYLE_FAINT, "%s", heading);
}

void grid_begin(struct grid *grid, size_t count, const enum fit *fits, const char *const *headings)
{
    *grid = (struct grid){0};
    for (size_t i = 0; i < count; i++)
        grid_add_column(grid, headings ? headings[i] : NULL, fits[i]);
}

void grid_set_heading(struct grid *grid, size_t column, const char *heading)
{
    free(grid->cells.at[column].text);
    grid->cells.at[column].text = alloc_text(heading);
}

void grid_add(struct grid *grid, enum style style, const char *format, ...)
{
    vec_push(&grid->cells, {NULL, PRINTABLE(format), style});
}

void grid_prefix(struct grid *grid, size_t column, const char *prefix)
{
    size_t latest_row = (grid->cells.count - 1) / grid->fits.count;
    grid->cells.at[latest_row * grid->fits.count + column].prefix = alloc_text(prefix);
}

void grid_skip_to(struct grid *grid, size_t column)
{
    while (grid->cells.count % grid->fits.count != column)
        grid_add(grid, STYLE_PLAIN, "%s", "");
}

void grid_end_row(struct grid *grid)
{
    grid_skip_to(grid, 0);
}

static size_t cell_width(const struct grid_cell *cell)
{
    return (cell->prefix ? text_width(cell->prefix) : 0) + text_width(cell->text);
}

static size_t total_width(const struct grid *grid, const size_t *widths)
{
    size_t total = 0;
    for (size_t i = 0; i < grid->fits.count; i++)
        total += widths[i] ? widths[i] + (total ? GUTTER : 0) : 0;
    return total;
}

// Narrows the widest column that may be cut, until the grid fits or all such columns are down to `floor`.
// Columns that are cut at the start hold paths, and are narrowed sooner than those with names.
static void shrink(const struct grid *grid, size_t *widths, size_t room, size_t floor)
{
    while (total_width(grid, widths) > room) {
        size_t *widest = NULL;
        size_t most_weighted = 0;
        for (size_t i = 0; i < grid->fits.count; i++) {
            size_t weighted = grid->fits.at[i] == FIT_CUT_START ? widths[i] * 3 / 2 : widths[i];
            if (grid->fits.at[i] >= FIT_CUT_END && widths[i] > floor && weighted > most_weighted) {
                widest = &widths[i];
                most_weighted = weighted;
            }
        }
        if (!widest)
            return;
        --*widest;
    }
}

// Sets the width of each column, which is 0 for one that is left out. `room` is 0 for no limit.
static void measure(const struct grid *grid, size_t room, size_t *widths)
{
    size_t columns = grid->fits.count;
    // This goes backwards, so that a heading is measured last, and only if its column has some content.
    for (size_t i = grid->cells.count; i-- > 0;) {
        bool is_heading = grid->has_headings && i < columns;
        if (!is_heading || widths[i])
            widths[i % columns] = MAX(widths[i % columns], cell_width(&grid->cells.at[i]));
    }
    if (!room)
        return;
    shrink(grid, widths, room, COMFORTABLE);
    for (size_t i = 0; i < columns && total_width(grid, widths) > room; i++)
        if (grid->fits.at[i] == FIT_LEFT_OPTIONAL || grid->fits.at[i] == FIT_RIGHT_OPTIONAL)
            widths[i] = 0;
    shrink(grid, widths, room, 1);
}

void grid_draw(struct grid *grid, struct page *page)
{
    SCOPED(drop_memory) size_t *widths = alloc_zeroed(grid->fits.count, sizeof *widths);
    grid_end_row(grid);
    measure(grid, page->width, widths);
    for (size_t i = 0; i < grid->cells.count; i++) {
        struct grid_cell *cell = &grid->cells.at[i];
        size_t column = i % grid->fits.count;
        size_t width = widths[column];
        size_t taken = 0;
        if (width && (grid->fits.at[column] == FIT_RIGHT || grid->fits.at[column] == FIT_RIGHT_OPTIONAL)) {
            taken = width - cell_width(cell);
            buffer_printf(page->out, "%*s", (int)taken, "");
        }
        if (cell->prefix)
            taken += add_cut(page, STYLE_FAINT, cell->prefix, width - taken, true);
        taken +=
            add_cut(page, cell->style, cell->text, width - taken, grid->fits.at[column] == FIT_CUT_START);
        // Where nothing is cut, one very long name must not push every other row's end out of sight.
        size_t padded = page->width ? width : MAX(MIN(width, WIDEST_PADDING), taken);
        buffer_printf(page->out, "%*s", width ? (int)(padded - taken + GUTTER) : 0, "");
        if (column + 1 == grid->fits.count)
            end_line(page);
    }
    grid_fini(grid);
}

void grid_fini(struct grid *grid)
{
    vec_each (cell, &grid->cells) {
        free(cell->prefix);
        free(cell->text);
    }
    vec_fini(&grid->cells);
    vec_fini(&grid->fits);
}
