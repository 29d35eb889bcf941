// `plait report source`: source text, with the time of each line. It reads the selection's buckets, which are
// the sums by stack and by group of --group-by of the events that the user's filters keep.
#include "analysis/engine/function_choice.h"
#include "analysis/engine/source_lines.h"
#include "analysis/engine/tally.h"
#include "analysis/views/views.h"
#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/text.h"

static const struct view_column columns[] = {
    GROUP_COLUMNS,
    {.name = "file", .heading = "file", .type = COLUMN_TEXT},
    {.name = "line", .heading = "line", .type = COLUMN_NUMBER},
    {.name = "text", .heading = "text", .type = COLUMN_TEXT},
    {.name = "self", .heading = "self", .type = COLUMN_METRIC},
    {.name = "total", .heading = "total", .type = COLUMN_METRIC},
    {.name = "native", .heading = "native", .type = COLUMN_METRIC},
    {.name = "idle_total", .type = COLUMN_SECONDS, .is_idle_time = true},
};

// Lines of one file that are to be shown.
struct excerpt {
    file_id file;
    int32_t first, last;
    bool python;
};

typedef VEC(struct excerpt) excerpt_vec;

static int compare_excerpts(const void *left, const void *right)
{
    const struct excerpt *a = left, *b = right;
    return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->first, b->first);
}

static bool find_excerpts(const struct selection *selection, const bool *chosen, excerpt_vec *out,
                          struct error *err)
{
    const struct result *result = selection->result;
    const struct query *query = selection->query;
    if (!chosen) {
        for (file_id file = 1; file < result->files.count; file++)
            if (query_path_matches(query->file, result->files.at[file]))
                vec_push(out, {file, 1, INT32_MAX, false});
        return out->count || error_set(err,
                                       "no sample is in a file '%s'; `plait report hotspots --group-by file` "
                                       "lists those that have some",
                                       query->file);
    }
    bool is_python = false;
    vec_each (frame, &result->frames) {
        const struct result_function *function = frame_function(result, frame);
        is_python |= chosen[frame->function] && function->kind == FRAME_PYTHON;
        int32_t first = function->file == frame->file && function->line > 0 ? MIN(function->line, frame->line)
                                                                            : frame->line;
        if (chosen[frame->function] && frame->file && frame->line > 0)
            vec_push(out, {frame->file, first, frame->line, function->kind == FRAME_PYTHON});
    }
    vec_sort(out, compare_excerpts);
    if (!out->count && is_python)
        return error_set(err,
                         "'%s' has no source lines. If Nuitka has compiled it, build it with `--unstripped`, "
                         "and keep NAME.py and NAME.build beside NAME.bin or NAME.dist",
                         query->function);
    return out->count || error_set(err,
                                   "'%s' has no source lines: its library has no debug information, or the "
                                   "run was too brief (under 250 ms) to read it",
                                   query->function);
}

static struct tally_key key_of(group_id group, file_id file, int32_t line)
{
    return (struct tally_key){.label.line = line, .group = group, .place = file};
}

// A comprehension or a lambda counts with the function that runs it.
static bool belongs(const struct result *result, const frame_vec *frames, size_t i, const bool *chosen)
{
    for (; chosen && !chosen[frames->at[i].function]; i--) {
        const char *name = frame_function(result, &frames->at[i])->name;
        if (i == 0 || !text_ends_with(name, ">") || strcmp(name, "<module>") == 0)
            return false;
    }
    return true;
}

// A line gets self time if it is the leaf. The innermost Python line also gets the time of all the native
// code under it, which is summed in `native` too.
static void count_lines(struct selection *selection, const bool *chosen, struct tally *tally)
{
    const struct result *result = selection->result;
    SCOPED(drop_vec) frame_vec mixed = {0};
    vec_each (bucket, &selection->buckets) {
        frames_expand(&selection->expander, bucket->stack, FRAMES_MIXED, &mixed);
        enum frame_kind leaf = FRAME_MARKER;
        for (size_t i = mixed.count; i-- > 0 && leaf == FRAME_MARKER;)
            leaf = frame_function(result, &mixed.at[i])->kind;
        const frame_vec *frames = selection_frames(selection, bucket->stack);
        bool below_python = true;
        for (size_t i = frames->count; i-- > 0;) {
            const struct result_frame *frame = &frames->at[i];
            bool python = frame_function(result, frame)->kind == FRAME_PYTHON,
                 is_self = python ? below_python : i + 1 == frames->count;
            below_python &= !python;
            if (!belongs(result, frames, i, chosen))
                continue;
            struct tally_key key = key_of(bucket->group, frame->file, frame->line);
            struct tally_entry *line = tally_count(tally, &key, bucket, is_self);
            if (is_self && (!python || leaf == FRAME_NATIVE || leaf == FRAME_JIT))
                line->native += bucket->value;
        }
    }
}

static size_t indentation(const char *line)
{
    return strspn(line, " \t");
}

// Samples need not reach a function's last line, so its end is guessed from the text. Its body is what is
// indented further than its first line; in C a closing brace follows.
static int32_t last_line(const struct source_lines *source, const struct excerpt *excerpt)
{
    int32_t last = MIN(excerpt->last, (int32_t)source->lines.count);
    size_t own = indentation(source_line(source, excerpt->first));
    for (int32_t line = last + 1; (size_t)line <= source->lines.count; line++) {
        const char *text = source_line(source, line);
        char first = text[indentation(text)];
        if (first && indentation(text) <= own)
            return !excerpt->python && first == '}' && *source_line(source, last) != '}' ? line : last;
        if (first)
            last = line;
    }
    return last;
}

static void put_line(struct selection *selection, const struct tally_entry *line,
                     const struct source_lines *source, struct table *out)
{
    table_add_row(out, 0, line->key.group);
    selection_put_group(selection, out, line->key.group);
    table_put_text(out, selection->result->files.at[line->key.place]);
    table_put_number(out, line->key.label.line);
    table_put_text(out, intern_text(&selection->result->texts, source_line(source, line->key.label.line)));
    table_put_number(out, line->self);
    table_put_number(out, line->total);
    table_put_number(out, line->native);
    table_put_number(out, line->idle_total);
}

static int compare_lines(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

// `excerpts` are all of one file. Lines that its text lacks are shown if they have samples.
static void put_file(struct selection *selection, struct tally *tally, group_id group,
                     const struct excerpt *excerpts, size_t count, struct table *out)
{
    SCOPED(source_lines_fini) struct source_lines source = {0};
    source_lines_load(&source, selection->result, excerpts->file);
    SCOPED(drop_vec) id_vec lines = {0};
    int32_t done = 0, reach = 0;
    for (const struct excerpt *excerpt = excerpts; excerpt < excerpts + count; excerpt++) {
        int32_t last = last_line(&source, excerpt);
        for (int32_t line = MAX(excerpt->first, done + 1); line <= last; line++) {
            vec_push(&lines, (uint32_t)line);
            done = line;
        }
        reach = MAX(reach, excerpt->last);
    }
    bool has_samples = false;
    vec_each (entry, &tally->entries) {
        int32_t line = entry->key.label.line;
        if (entry->key.group != group || entry->key.place != excerpts->file || !entry->total)
            continue;
        has_samples = true;
        if ((size_t)line > source.lines.count && line >= excerpts->first && line <= reach)
            vec_push(&lines, (uint32_t)line);
    }
    vec_sort(&lines, compare_lines);
    for (size_t i = 0; i < lines.count && (has_samples || groups_count(&selection->groups) == 1); i++) {
        struct tally_key key = key_of(group, excerpts->file, (int32_t)lines.at[i]);
        put_line(selection, tally_find(tally, &key), &source, out);
    }
}

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    if (!selection->query->function && !selection->query->file)
        return error_wrong_call(err, "the source view needs --function NAME or --file NAME");
    SCOPED(drop_vec) excerpt_vec excerpts = {0};
    SCOPED(drop_memory) bool *chosen = NULL;
    if ((selection->query->function && !function_choice(selection, &chosen, err)) ||
        !find_excerpts(selection, chosen, &excerpts, err))
        return false;
    SCOPED(tally_fini) struct tally tally = {0};
    count_lines(selection, chosen, &tally);

    out->ranked_by = "total";
    for (group_id group = 0; group < groups_count(&selection->groups); group++) {
        for (size_t first = 0, end = 0; first < excerpts.count; first = end) {
            while (end < excerpts.count && excerpts.at[end].file == excerpts.at[first].file)
                end++;
            put_file(selection, &tally, group, excerpts.at + first, end - first, out);
        }
    }
    return true;
}

static void style_by_language(struct shown_cell *cell)
{
    bool is_mostly_native = shown_cell_number(cell, "native") * 2 > shown_cell_number(cell, "self");
    cell->style = is_mostly_native ? STYLE_NATIVE : STYLE_PYTHON;
}

// Expands tabs, and dims a line that has no time.
static void adjust_source_text(struct shown_cell *cell)
{
    enum { TAB_WIDTH = 4 };
    cell->text.count = 0;
    buffer_add_text(&cell->text, "");
    for (const char *next = shown_cell_text(cell, "text"); *next; next++) {
        if (*next == '\t')
            buffer_printf(&cell->text, "%*s", (int)(TAB_WIDTH - cell->text.count % TAB_WIDTH), "");
        else
            buffer_add(&cell->text, next, 1);
    }
    if (!shown_cell_number(cell, "total"))
        cell->style = STYLE_FAINT;
}

static void choose_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    int64_t whole = layout_busy_total(rows->selection);
    const struct shown_column shown[] = {
        {.name = "total", .style = STYLE_STRONG},
        {.name = "total", .as = AS_SHARE, .minus = "idle_total", .whole = whole, .adjust = style_by_language},
        {.name = "self", .minus = "native", .heading = "Python", .style = STYLE_PYTHON},
        {.name = "native", .style = STYLE_NATIVE},
        {.name = "line", .style = STYLE_FAINT},
        {.name = "text", .heading = "", .adjust = adjust_source_text},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static const struct layout layout = {
    .choose_columns = choose_columns,
    .usual_rows = 60,
    .noun = "line",
};

const struct view source_view = {
    .name = "source",
    .summary = "the lines of --function or --file, with their Python and native time",
    .options = TAKES_FUNCTION,
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
    .layout = &layout,
};
