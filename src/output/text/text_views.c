#include "output/text/text_views.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/base/units.h"

enum { BAR_WIDTH = 10 };
enum { FIRST_WARNINGS = 10, LAST_WARNINGS = 6 }; // of a long list, only these are shown

size_t text_row_limit(const struct report *report, size_t usual)
{
    if (report->limit == LIMIT_DEFAULT)
        return usual;
    return report->limit ? (size_t)report->limit : SIZE_MAX;
}

void text_left_out(struct page *page, size_t count, const char *noun)
{
    if (count)
        page_paragraph(page, STYLE_FAINT, 2, "… %s more %s%s; --limit 0 shows all",
                       units_format_count((int64_t)count).text, noun, text_plural((int64_t)count));
}

const char *text_short_name(const struct report *report, const char *name)
{
    const char *tag = strstr(name, ".cpython-");
    const char *rest = tag ? strstr(tag, "-linux-gnu.so") : NULL;
    if (!rest)
        return name;
    SCOPED(drop_memory) char *shorter = alloc_printf("%.*s.*%s", (int)(tag - name), name, strchr(rest, '.'));
    return intern_text(&report->selection->result->texts, shorter);
}

const char *text_name(const struct report *report, const struct frame_label *label)
{
    return text_short_name(report, frame_label_name(label));
}

bool text_may_fold(const struct report *report, const struct frame_label *label)
{
    enum frames_mode mode = report->selection->query->frames;
    // A marker is a pseudo-frame, such as [unsampled]. A limit of 0 asks for everything.
    return label->origin != ORIGIN_USER && label->kind != frame_kind_names[FRAME_MARKER] &&
           report->limit != 0 && mode != FRAMES_NATIVE && mode != FRAMES_ALL;
}

struct short_text text_value(const struct report *report, int64_t value)
{
    return metric_is_bytes(report->selection->query->metric) ? units_format_size((double)value)
                                                             : units_format_time((double)value / 1e9);
}

void grid_add_share(struct grid *grid, enum style style, int64_t part, int64_t whole)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};

    double share = whole > 0 ? fmin(fmax((double)part / (double)whole, 0), 1) : 0;
    long length = lround(share * BAR_WIDTH * 8);
    SCOPED(drop_vec) buffer bar = {0};
    for (; length >= 8; length -= 8)
        buffer_add_text(&bar, "█");
    buffer_add_text(&bar, eighths[length]);
    if (part)
        grid_add(grid, STYLE_PLAIN, "%.1f%%", 100 * share);
    else
        grid_add(grid, STYLE_PLAIN, "%s", "");
    grid_add(grid, style, "%s", bar.at);
}

void grid_add_function(struct grid *grid, const struct report *report, const struct frame_label *label)
{
    grid_add(grid, layout_frame_style(label), "%s", text_name(report, label));
}

// For a row that is a module, a file, a package or a kind: the values of its other keys.
static void add_other_keys(struct grid *grid, const struct frame_label *label)
{
    const char *const values[] = {label->file, label->package ? label->package : "", label->kind};
    SCOPED(drop_vec) buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (*values[i] && values[i] != frame_label_name(label))
            buffer_printf(&text, "%s%s", text.count ? "  " : "", values[i]);
    grid_add(grid, STYLE_FAINT, "%s", buffer_text(&text));
}

void grid_add_place(struct grid *grid, const struct report *report, const struct frame_label *label)
{
    bool python = label->kind == frame_kind_names[FRAME_PYTHON];
    if (!*label->function)
        add_other_keys(grid, label);
    else if (label->package && label->package != label->function)
        grid_add(grid, STYLE_FAINT, "%s  %s", label->package, text_short_name(report, label->module));
    else if (label->origin == ORIGIN_USER && *label->file && label->line > 0)
        grid_add(grid, STYLE_PLAIN, "%s:%d", layout_short_path(report->selection->result, label->file),
                 label->line);
    else if (python)
        grid_add(grid, STYLE_FAINT, "%s:%d", label->module, label->line);
    else if (report->selection->query->group_by & 1 << KEY_LINE && label->line > 0)
        grid_add(grid, STYLE_FAINT, "%s %s:%d", text_short_name(report, label->module),
                 text_file_name(label->file), label->line);
    else
        grid_add(grid, STYLE_FAINT, "%s", text_short_name(report, label->module));
}

void text_draw_warnings(struct page *page, const warning_vec *warnings)
{
    if (warnings->count)
        page_gap(page);
    for (size_t i = 0; i < warnings->count; i++) {
        // The warnings about lost data come last, so the end of the list is always shown.
        if (i < FIRST_WARNINGS || i + LAST_WARNINGS >= warnings->count)
            page_paragraph(page, STYLE_WARNING, 2, "Warning: %s", warnings->at[i].message);
        else if (i == FIRST_WARNINGS)
            page_paragraph(page, STYLE_WARNING, 2, "… %zu more; --format json has all",
                           warnings->count - FIRST_WARNINGS - LAST_WARNINGS);
    }
}
