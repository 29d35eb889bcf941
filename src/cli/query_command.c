// `plait query`: runs one SQL statement over a result (a recorded profile), and writes the rows in batches as
// they come. The tables have the "selection": the events that the user's filters keep.
#include "analysis/sql/asking.h"
#include "cli/destination.h"
#include "cli/reading.h"
#include "common/base/text.h"
#include "output/text/page.h"

enum { MOST_COLUMNS = 16 }; // side by side, in text

static const struct option options[] = {
    {"--format", NULL, "FORMAT", "text (the default), csv or json", OPTION_FORMAT},
    {0},
};

// A grid aligns text in columns. A cell `is_json` if its text is a JSON value, such as a number.
static void draw_cell(struct grid *grid, const struct cell *cell)
{
    if (cell->absent)
        grid_add(grid, STYLE_FAINT, "NULL");
    else if (cell->is_json && strchr(cell->text, '.')) // hides the rounding error in a sum of seconds
        grid_add(grid, STYLE_PLAIN, "%.9g", strtod(cell->text, NULL));
    else
        grid_add(grid, STYLE_PLAIN, "%s", cell->text);
}

// Each batch is aligned by itself, under headings of its own. Columns that are too many for one grid go into
// another, below it.
static void write_text(const struct report *report, bool is_first, bool is_last, buffer *out)
{
    (void)is_last;
    buffer_add_text(out, is_first ? "" : "\n");
    const struct table *table = report->table;
    struct page page = {out, 0, report->colour};
    for (size_t first = 0; table->rows.count && first < table->columns.count; first += MOST_COLUMNS) {
        size_t count = MIN(table->columns.count - first, MOST_COLUMNS);
        enum fit fits[MOST_COLUMNS];
        const char *headings[MOST_COLUMNS];
        for (size_t i = 0; i < count; i++) {
            headings[i] = table->columns.at[first + i].name;
            fits[i] = table->cells.at[first + i].is_json ? FIT_RIGHT : FIT_LEFT;
        }
        struct grid grid = {0};
        grid_begin(&grid, count, fits, headings);
        vec_each (row, &table->rows)
            for (size_t i = 0; i < count; i++)
                draw_cell(&grid, &table->cells.at[row->first_cell + first + i]);
        if (first)
            page_gap(&page);
        grid_draw(&grid, &page);
    }
    if (!table->rows.count)
        page_line(&page, STYLE_PLAIN, "No rows.");
}

static void write_csv(const struct report *report, bool is_first, bool is_last, buffer *out)
{
    (void)is_last;
    if (is_first)
        csv_write(report, out);
    else
        csv_write_rows(report->table, out);
}

static const struct batch_format {
    const char *name;
    void (*write)(const struct report *report, bool is_first, bool is_last, buffer *out);
} query_formats[] = {{"text", write_text}, {"csv", write_csv}, {"json", json_write_batch}};

struct job {
    const struct batch_format *format;
    struct report report;
    struct sql_answer *answer;
    struct error failure; // the query's own, which is no fault of the destination
};

static bool write_rows(void *context, int fd, struct error *err)
{
    struct job *job = context;
    SCOPED(drop_vec) buffer out = {0};
    for (bool is_first = true;; is_first = false) {
        out.count = 0;
        job->format->write(&job->report, is_first, job->answer->has_ended, &out);
        if (!destination_write_fd(fd, &out, err))
            return false;
        if (job->answer->has_ended)
            return true;
        if (!sql_read_more(job->answer, &job->failure))
            return false;
    }
}

static bool ask(const struct call *call, struct error *err)
{
    SCOPED(reading_fini) struct reading reading = {0};
    SCOPED(sql_answer_fini) struct sql_answer answer = {0};
    size_t format = 0, count = call->operands.count;
    if (count < 1 || count > 2 || text_ends_with(call->operands.at[count - 1], ".plait"))
        return error_wrong_call(err,
                                "query needs its SQL as one word after the result, so put that in quotes");
    if (!reading_parse(&reading, call, err) ||
        (reading.format && !choice_find(CHOICES(query_formats, COUNT_OF(query_formats)), "format",
                                        reading.format, &format, err)))
        return false;
    if (reading.query.group_by || reading.query.metric)
        return error_wrong_call(err, "query takes no --group-by or --metric; say that in the SQL");
    if (!reading_open(&reading, count == 2 ? call->operands.at[0] : NULL, err) ||
        !sql_ask(&reading.selection, call->operands.at[count - 1], &answer, err))
        return false;
    struct job job = {.format = &query_formats[format],
                      .report = {.view = &(struct view){.name = "query"},
                                 .selection = &reading.selection,
                                 .table = &answer.batch},
                      .answer = &answer};
    if (destination_is_stdout(reading.output))
        destination_fit(STDOUT_FILENO, &job.report);
    if (job.format->write != json_write_batch)
        reading_print_warnings(&reading.result->warnings);
    if (destination_stream(reading.output, (struct producer){write_rows, &job}, err))
        return true;
    if (*job.failure.message)
        *err = job.failure;
    return false;
}

static int run(const struct call *call, struct error *err)
{
    return ask(call, err) ? EXIT_SUCCESS : command_failure(err);
}

const struct command query_command = {
    .name = "query",
    .usage = " [RESULT] SQL [OPTIONS]",
    .summary = "Ask a result a question in SQL",
    .description = "Runs one SELECT over a result, by default the newest here. The tables are\n"
                   "samples, waits, allocations, task_waits, stacks, ranges and threads, and\n"
                   "Nsight Systems' NVTX_EVENTS and StringIds. The options choose which events are\n"
                   "in them.",
    .examples = "  plait query 'select function, sum(cpu_s) from samples group by 1'\n"
                "  plait query 'select * from ranges order by duration_s desc limit 5'\n"
                "  plait query 'select sql from sqlite_master'\n",
    .options = (const struct option *const[]){options, selection_options, NULL},
    .takes_results = true,
    .run = run,
};
