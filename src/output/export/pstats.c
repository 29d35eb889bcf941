#include "output/export/pstats.h"

#include <endian.h>

#include "analysis/engine/function_graph.h"
#include "common/base/text.h"

// Type codes of Python's marshal format, which are unchanged since Python 2.5.
enum { TUPLE = '(', DICTIONARY = '{', END = '0', INTEGER = 'i', FLOAT = 'g', TEXT = 'u' };

static void add_word(buffer *out, char type, int64_t value)
{
    uint32_t word = htole32((uint32_t)MIN(value, INT32_MAX));
    buffer_add(out, &type, 1);
    buffer_add(out, &word, sizeof word);
}

static void add_seconds(buffer *out, int64_t time_ns)
{
    buffer_add(out, &(char){FLOAT}, 1);
    buffer_add(out, &(uint64_t){htole64(double_to_bits((double)time_ns / 1e9))}, sizeof(double));
}

static void add_text(buffer *out, const char *text)
{
    SCOPED(drop_vec) buffer valid = {0};
    text_add_harmless(&valid, text);
    add_word(out, TEXT, (int64_t)valid.count);
    buffer_add_text(out, buffer_text(&valid));
}

// pstats identifies a function by its file, line and name, so the label keeps only those.
static struct frame_label label_of(struct result *result, const struct result_frame *frame)
{
    struct frame_label whole = frame_label(result, frame, 0);
    return (struct frame_label){
        .function = whole.function, .file = *whole.file ? whole.file : whole.module, .line = whole.line};
}

static void add_key(buffer *out, const struct tally_entry *entry)
{
    add_word(out, TUPLE, 3);
    add_text(out, entry->key.label.file);
    add_word(out, INTEGER, entry->key.label.line);
    add_text(out, entry->key.label.function);
}

// Writes the sums of a function or of a call edge. pstats wants counts of primitive calls and of all calls. A
// sampling profiler has neither, so both are the number of samples.
static void add_figures(buffer *out, const struct tally_entry *entry)
{
    add_word(out, INTEGER, entry->samples);
    add_word(out, INTEGER, entry->samples);
    add_seconds(out, entry->self);
    add_seconds(out, entry->total);
}

static int compare_callees(const void *left, const void *right)
{
    return COMPARE(function_graph_callee(left), function_graph_callee(right));
}

bool pstats_write(struct selection *selection, struct outlet *outlet, struct error *err)
{
    if (metric_is_bytes(selection->query->metric))
        return error_wrong_call(err, "pstats holds only times; for memory use --format pprof");
    if (!selection->buckets.count) // a bucket is the sum of the selected events with one stack
        return error_set(err, "nothing is selected, and pstats cannot load an empty profile");
    SCOPED(function_graph_fini) struct function_graph graph = {0};
    function_graph_build(selection, &selection->buckets, label_of, &graph);
    vec_sort(&graph.calls.entries, compare_callees);

    // The file is {function: (calls, calls, self, total, {caller: (calls, calls, self, total)})}.
    buffer *out = &outlet->pending;
    size_t next_call = 0;
    buffer_add(out, &(char){DICTIONARY}, 1);
    vec_each (function, &graph.functions.entries) {
        add_key(out, function);
        add_word(out, TUPLE, 5);
        add_figures(out, function);
        buffer_add(out, &(char){DICTIONARY}, 1);
        for (; next_call < graph.calls.entries.count; next_call++) {
            const struct tally_entry *call = &graph.calls.entries.at[next_call];
            if (function_graph_callee(call) != tally_id(&graph.functions, function))
                break;
            add_key(out, &graph.functions.entries.at[function_graph_caller(call) - 1]);
            add_word(out, TUPLE, 4);
            add_figures(out, call);
        }
        buffer_add(out, &(char){END}, 1);
        outlet_flow(outlet);
    }
    buffer_add(out, &(char){END}, 1);
    return true;
}
