// `plait dump` as text: the state and stack of each thread and task, with equal ones drawn once. The
// report's table has the threads, and that table's `appendix` has the tasks.
#include <inttypes.h>

#include "common/base/alloc.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "output/report/dump.h"
#include "output/text/text_views.h"

enum { MOST_NAMED = 3, LONGEST_SOURCE = 100, LONGEST_REPEAT = 3 };

// Threads or tasks with the same state and stack.
struct alike {
    size_t row; // the first of them
    size_t count;
    buffer names;
};

struct drawing {
    const struct report *report;
    struct page page;
    struct idmap file_places; // maps a path's address to its index in `sources`, plus one
    VEC(buffer) sources;      // the texts of files
};

static void add_source_line(struct drawing *drawing, const struct frame_label *frame, struct grid *grid)
{
    struct result *result = drawing->report->selection->result;
    uint32_t place = idmap_get(&drawing->file_places, (uint64_t)frame->file);
    if (!place) {
        buffer *source = vec_slot(&drawing->sources, drawing->sources.count);
        for (uint32_t file = 1; file < result->files.count; file++)
            if (strcmp(result->files.at[file], frame->file) == 0 && result_source(result, file, source))
                break;
        place = (uint32_t)drawing->sources.count;
        idmap_put(&drawing->file_places, (uint64_t)frame->file, place);
    }
    const char *line = frame->line > 0 ? buffer_text(&drawing->sources.at[place - 1]) : "";
    for (int32_t number = 1; number < frame->line && *line; number++) {
        line += strcspn(line, "\n");
        if (*line)
            line++;
    }
    line += strspn(line, " \t");
    grid_add(grid, frame->origin == ORIGIN_USER ? STYLE_PLAIN : STYLE_FAINT, "%.*s",
             (int)MIN(strcspn(line, "\n"), LONGEST_SOURCE), line);
}

static void draw_frames(struct drawing *drawing, const struct table *table, size_t row)
{
    static const enum fit fits[] = {FIT_CUT_END, FIT_CUT_START, FIT_CUT_END};
    const struct cell *cell = table_cell(table, row, "frames");
    const struct frame_label *frames = table->frames.at + cell->first_frame;
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits, NULL);
    for (size_t i = 0, count = (size_t)cell->number; i < count; i++) {
        size_t repeats = 0;
        while (i + repeats + 1 < count && memcmp(&frames[i], &frames[i + repeats + 1], sizeof *frames) == 0)
            repeats++;
        grid_add_function(&grid, drawing->report, &frames[i]);
        grid_prefix(&grid, 0, "  ");
        grid_add_place(&grid, drawing->report, &frames[i]);
        add_source_line(drawing, &frames[i], &grid);
        if (repeats > LONGEST_REPEAT) {
            grid_add(&grid, STYLE_FAINT, "  … %zu more of the same", repeats);
            grid_end_row(&grid);
            i += repeats;
        }
    }
    if (!cell->number)
        grid_add(&grid, STYLE_FAINT, "  %s", "Its stack could not be read.");
    grid_end_row(&grid);
    grid_draw(&grid, &drawing->page);
}

// Tells the table of threads from the table of tasks.
static bool has_threads(const struct table *table)
{
    return table_has_column(table, "tid");
}

static bool holds_gil(const struct table *table, size_t row)
{
    return has_threads(table) && strcmp(table_text(table, row, "holds_gil"), "true") == 0;
}

static void add_name(const struct table *table, size_t row, buffer *out)
{
    if (has_threads(table))
        buffer_printf(out, "%s (%" PRId64 ")", table_text(table, row, "thread"),
                      table_number(table, row, "tid"));
    else
        buffer_add_text(out, *table_text(table, row, "task") ? table_text(table, row, "task") : "A task");
}

static const char *object_of(const struct table *table, size_t row)
{
    return table_cell(table, row, "waits_on")->absent ? "" : table_text(table, row, "waits_on");
}

static void add_state(const struct table *table, size_t row, buffer *out)
{
    const char *state = table_text(table, row, "state"), *object = object_of(table, row);
    if (strcmp(state, wait_kind_names[WAIT_GIL]) == 0)
        buffer_add_text(out, "waiting for the GIL");
    else if (strcmp(state, wait_kind_names[WAIT_SLEEP]) == 0)
        buffer_add_text(out, "sleeping");
    else if (*object && strcmp(state, wait_kind_names[WAIT_LOCK]) == 0)
        buffer_printf(out, "waiting on %s #%" PRId64, object, table_number(table, row, "object_id"));
    else if (*object && strcmp(state, "running") != 0)
        buffer_printf(out, "%s %s", has_threads(table) ? "waiting on" : "awaiting", object);
    else
        buffer_add_text(out, state);
    buffer_add_text(out, holds_gil(table, row) ? ", holding the GIL" : "");
}

static uint64_t hash_row(const struct table *table, size_t row)
{
    const struct cell *frames = table_cell(table, row, "frames");
    SCOPED(drop_vec) buffer text = {0};
    add_state(table, row, &text);
    buffer_add(&text, table->frames.at + frames->first_frame,
               (size_t)frames->number * sizeof *table->frames.at);
    return hash_bytes(0, text.at, text.count);
}

// Draws the threads or tasks of one process. Those with the same state and stack are drawn once.
static void draw_rows(struct drawing *drawing, const struct table *table, int64_t process)
{
    SCOPED(idmap_fini) struct idmap places = {0};
    SCOPED(drop_vec) VEC(struct alike) groups = {0};
    for (size_t row = 0; row < table->rows.count; row++) {
        if (table_number(table, row, "process") != process)
            continue;
        uint64_t hash = hash_row(table, row);
        if (!idmap_get(&places, hash)) {
            vec_push(&groups, {.row = row});
            idmap_put(&places, hash, (uint32_t)groups.count);
        }
        struct alike *group = vec_slot(&groups, idmap_get(&places, hash) - 1);
        group->count++;
        if (group->count <= MOST_NAMED) {
            buffer_add_text(&group->names, group->names.count ? ", " : "");
            add_name(table, row, &group->names);
        }
    }
    vec_each (group, &groups) {
        if (group->count > MOST_NAMED)
            buffer_printf(&group->names, " and %zu more", group->count - MOST_NAMED);
        buffer_add_text(&group->names, ": ");
        add_state(table, group->row, &group->names);
        page_gap(&drawing->page);
        page_paragraph(&drawing->page, STYLE_STRONG, 4, "%s", group->names.at);
        draw_frames(drawing, table, group->row);
        vec_fini(&group->names);
    }
}

static size_t count_rows(const struct table *table, int64_t process)
{
    size_t count = 0;
    for (size_t row = 0; row < table->rows.count; row++)
        count += table_number(table, row, "process") == process;
    return count;
}

static size_t count_tasks(const struct table *tasks, int64_t process, const char *kind)
{
    size_t count = 0;
    for (size_t row = 0; row < tasks->rows.count; row++)
        count += table_number(tasks, row, "process") == process &&
                 strcmp(table_text(tasks, row, "kind"), kind) == 0;
    return count;
}

static void draw_process(struct drawing *drawing, uint32_t id)
{
    const struct table *threads = drawing->report->table;
    const struct result_process *process = &drawing->report->selection->result->processes.at[id];
    size_t thread_count = count_rows(threads, id),
           greenlet_count = count_tasks(threads->appendix, id, "greenlet");
    if (!thread_count)
        return;
    SCOPED(drop_vec) buffer facts = {0};
    buffer_printf(&facts, "pid %" PRId64 "%s%s · %zu thread%s", process->pid,
                  *process->python ? " · Python " : "", process->python, thread_count,
                  text_plural((int64_t)thread_count));
    static const char *const libraries[] = {"asyncio", "trio"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        size_t count = count_tasks(threads->appendix, id, libraries[i]);
        if (count)
            buffer_printf(&facts, " · %zu %s task%s", count, libraries[i], text_plural((int64_t)count));
    }
    if (greenlet_count)
        buffer_printf(&facts, " · %zu suspended greenlet%s", greenlet_count,
                      text_plural((int64_t)greenlet_count));
    for (size_t row = 0; row < threads->rows.count; row++) {
        if (table_number(threads, row, "process") == id && holds_gil(threads, row)) {
            buffer_add_text(&facts, " · the GIL is with ");
            add_name(threads, row, &facts);
        }
    }
    if (drawing->page.out->count)
        page_gap(&drawing->page);
    page_line(&drawing->page, STYLE_STRONG, "%s", process->command);
    page_paragraph(&drawing->page, STYLE_PLAIN, 0, "%s", facts.at);
    draw_rows(drawing, threads, id);
    draw_rows(drawing, threads->appendix, id);
}

void dump_write_text(const struct report *report, buffer *out)
{
    struct drawing drawing = {.report = report, .page = {out, report->width, report->colour}};
    for (uint32_t process = 1; process < report->selection->result->processes.count; process++)
        draw_process(&drawing, process);
    text_draw_warnings(&drawing.page, &report->selection->result->warnings);
    vec_each (source, &drawing.sources)
        vec_fini(source);
    vec_fini(&drawing.sources);
    idmap_fini(&drawing.file_places);
}
