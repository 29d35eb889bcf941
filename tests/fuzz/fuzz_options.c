// What users type: filters, groups, spans, times, sizes and VTune's words.
#include "common/base/intern.h"
#include "common/base/units.h"
#include "output/vtune/options.h"
#include "reports.h"

// Made of pieces that parsers look for, and of any bytes.
static const char *take_word(struct input *in, struct interner *texts, const char *start)
{
    static const char *const pieces[] = {
        "*",      "?",        "step",       "@",  ":",  ".",   ",", "=",
        "0",      "1",        "9999999999", "e9", "ms", "KiB", "-", "2026-01-02T03:04:05",
        "+01:00", "counter:", "rss"};
    SCOPED(drop_vec) buffer word = {0};
    buffer_add_text(&word, start);
    for (size_t count = take_below(in, 5); count > 0; count--) {
        size_t choice = take_below(in, COUNT_OF(pieces) + 2);
        SCOPED(drop_memory)
        char *any = choice < COUNT_OF(pieces) ? alloc_text(pieces[choice]) : take_text(in);
        buffer_add_text(&word, any);
    }
    return intern_text(texts, buffer_text(&word));
}

static void parse_as_vtune(struct input *in, struct interner *texts)
{
    SCOPED(drop_vec) text_vec words = {0};
    SCOPED(vtune_call_fini) struct vtune_call call = {0};
    for (size_t count = take_below(in, 5); count > 0; count--) {
        SCOPED(drop_memory)
        char *option = alloc_printf("-%s", vtune_options[take_below(in, vtune_option_count)].name);
        vec_push(&words, take_word(in, texts, take_below(in, 3) ? option : ""));
    }
    vec_push(&words, NULL);
    struct error err = {0};
    require(vtune_parse((char *const *)words.at, &call, &err) || *err.message, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input in = {bytes, size};
    struct error err = {0};
    SCOPED(interner_fini) struct interner texts = {0};
    SCOPED(query_fini) struct query query = {0};
    const char **const fields[] = {&query.time_span, &query.from, &query.to,
                                   &query.function,  &query.sort, &query.range};
    int64_t number = 0;
    parse_as_vtune(&in, &texts);
    for (size_t count = take_below(&in, 4); count > 0; count--) {
        const char *key = key_names[take_below(&in, KEY_COUNT)];
        SCOPED(drop_memory) char *start = alloc_printf("%s%s", key, take_below(&in, 2) ? "=" : "!=");
        size_t choice = take_below(&in, COUNT_OF(fields) + 8);
        if (choice >= 8)
            *fields[choice - 8] = take_word(&in, &texts, "");
        else
            require((choice == 0   ? query_add_groups(&query, take_word(&in, &texts, key), &err)
                     : choice == 1 ? query_set_metric(&query, take_word(&in, &texts, ""), &err)
                     : choice == 2 ? units_parse_time(take_word(&in, &texts, ""), &number, &err)
                     : choice == 3 ? units_parse_size(take_word(&in, &texts, ""), &number, &err)
                                   : query_add_filter(&query, take_word(&in, &texts, start), &err)) ||
                        *err.message,
                    &err);
    }
    report_somehow(&in, SAMPLE_RESULT, &query);
    return 0;
}
