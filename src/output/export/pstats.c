#include "output/export/pstats.h"

#include <endian.h>

#include "analysis/engine/tally.h"
#include "common/base/text.h"

// Of Python's marshal format, which has kept these since 2.5.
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

// All that pstats knows a function by.
static struct frame_label label_of(const struct result *result, const struct result_frame *frame)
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

// Samples stand in for both counts of calls.
static void add_figures(buffer *out, const struct tally_entry *entry)
{
    add_word(out, INTEGER, entry->samples);
    add_word(out, INTEGER, entry->samples);
    add_seconds(out, entry->self);
    add_seconds(out, entry->total);
}

// Returns the entry's number, from 1.
static uint32_t count(struct tally *tally, struct tally_key key, const struct bucket *bucket, bool is_leaf)
{
    struct tally_entry *entry = tally_find(tally, &key);
    bool is_new_stack = entry->last_counted != bucket;
    entry->self += is_leaf ? bucket->value : 0;
    entry->total += is_new_stack ? bucket->value : 0;
    entry->samples += is_new_stack ? bucket->samples : 0;
    entry->last_counted = bucket;
    return (uint32_t)(entry - tally->entries.at) + 1;
}

static int compare_callees(const void *left, const void *right)
{
    return COMPARE(((const struct tally_entry *)left)->key.place,
                   ((const struct tally_entry *)right)->key.place);
}

bool pstats_write(struct selection *selection, struct outlet *outlet, struct error *err)
{
    if (metric_is_bytes(selection->query->metric))
        return error_wrong_call(err, "pstats holds only times; for memory use --format pprof");
    if (!selection->buckets.count)
        return error_set(err, "nothing is selected, and pstats cannot load an empty profile");
    SCOPED(tally_fini) struct tally functions = {0}, calls = {0}; // a call's place is its callee
    vec_each (bucket, &selection->buckets) {
        const frame_vec *frames = selection_frames(selection, bucket->stack);
        struct frame_label caller = {0};
        for (size_t i = 0; i < frames->count; i++) {
            struct frame_label label = label_of(selection->result, &frames->at[i]);
            bool is_leaf = i + 1 == frames->count;
            uint32_t callee = count(&functions, (struct tally_key){.label = label}, bucket, is_leaf);
            if (i)
                count(&calls, (struct tally_key){.label = caller, .place = callee}, bucket, is_leaf);
            caller = label;
        }
    }
    vec_sort(&calls.entries, compare_callees);
    buffer *out = &outlet->pending;
    buffer_add(out, &(char){DICTIONARY}, 1);
    for (size_t i = 0, call = 0; i < functions.entries.count; i++) {
        add_key(out, &functions.entries.at[i]);
        add_word(out, TUPLE, 5);
        add_figures(out, &functions.entries.at[i]);
        buffer_add(out, &(char){DICTIONARY}, 1);
        for (; call < calls.entries.count && calls.entries.at[call].key.place == i + 1; call++) {
            add_key(out, &calls.entries.at[call]);
            add_word(out, TUPLE, 4);
            add_figures(out, &calls.entries.at[call]);
        }
        buffer_add(out, &(char){END}, 1);
        outlet_flow(outlet);
    }
    buffer_add(out, &(char){END}, 1);
    return true;
}
