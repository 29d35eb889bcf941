#include "record/ranges/range_log.h"

#include <inttypes.h>

#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/preload/setting.h"

// A message with a colon is followed by the count.
static const struct {
    const char *code, *message, *effect;
} oddities[ODDITY_COUNT] = {
    [WIRE_NULL_ATTRIBUTES] = {"null_attributes",
                              "NVTX calls without attributes:", "Their ranges have no name."},
    [WIRE_TEXT_CUT] = {"message_cut", "Messages longer than 4,096 bytes:", "They were cut there."},
    [WIRE_PAYLOAD_CUT] = {"payload_cut",
                          "Payloads over 64 KiB, or given at a range's end:", "They are not whole."},
    [WIRE_POP_WITHOUT_PUSH] = {"pop_without_push", "Pops without a push:", "They were ignored."},
    [WIRE_OTHER_TOOL] = {"other_nvtx_tool",
                         LAUNCH_NVTX_VARIABLE " names another NVTX tool, which was left in place.",
                         "The program's NVTX ranges went there, and are not in this result."},
    [WIRE_CALLS_MISSED] = {"range_function", "--range-function may have missed calls.",
                           "It follows up to 256 definitions, in the main interpreter, and on Python 3.11 "
                           "stands aside in a very deep recursion."},
    [WIRE_OTHER_COLLECTOR] = {"other_itt_collector",
                              LAUNCH_ITT_VARIABLE " or " LAUNCH_JIT_VARIABLE
                                                  " names another collector, which was left in place.",
                              "What the program told it is not in this result."},
    [WIRE_ITT_LEFT_OUT] = {"itt_left_out",
                           "ITT calls with a clock of their own, for histograms or for heaps:",
                           "They are not in this result."},
    [WIRE_ANNOTATION_COMPILED] =
        {"compiled_annotation", "torch.compile has compiled a function with @annotate.",
         "Its calls in compiled code make no ranges. Annotate what torch.compile returns."},
    [WIRE_NESTED_DEEPLY] = {"deep_annotation",
                            "Generators or coroutines with @annotate were nested over 256 deep.",
                            "The samples of the inner generators count for the outer ones only."},
    [WIRE_NVTX_LEFT_OUT] = {"nvtx_left_out", "NVTX calls that submit events with their own timestamps:",
                            "They are not in this result."},
    [ODDITY_UNKNOWN_END] = {"unknown_range_id", "Ends of ranges that were not open:", "They were ignored."},
    [ODDITY_LEFT_OPEN] = {"unfinished_range", "Ranges still open when their thread or process ended:",
                          "They end there, and are marked as unfinished."},
    [ODDITY_INVALID_TEXT] = {"message_not_utf8",
                             "Messages that are not UTF-8:", "Their stray bytes are shown as \\xNN."},
    [ODDITY_UNKNOWN_CLOCK] = {"counter_clock", "Counter values timed by a clock that plait does not know:",
                              "They have the time at which they were submitted."},
    [ODDITY_CROWDED_CONTEXT] = {"too_many_open_ranges", "Samples taken inside more than 256 ranges:",
                                "They count for the outermost and the innermost only."},
};

payload_id range_log_put_payload(struct range_log *log, const char *json)
{
    uint64_t hash = hash_bytes(0, json, strlen(json));
    uint32_t id = recent_rows_find(&log->payloads, hash);
    if (id)
        return id;
    id = recent_rows_add(&log->payloads, hash);
    store_put(log->writer, STORE_PAYLOADS, STORE_INTEGER(id), STORE_TEXT(json));
    return id;
}

void range_log_warn(struct range_log *log, struct catalog *catalog)
{
    log->oddities[ODDITY_INVALID_TEXT] = log->labels.invalid_texts;
    for (int i = 0; i < ODDITY_COUNT; i++) {
        bool is_expected = log->began_late && (i == WIRE_POP_WITHOUT_PUSH || i == ODDITY_UNKNOWN_END);
        if (log->oddities[i] == log->oddities_warned[i] || is_expected)
            continue;
        log->oddities_warned[i] = log->oddities[i];
        if (text_ends_with(oddities[i].message, ":"))
            catalog_replace_warning(catalog, oddities[i].code, "%s %s. %s", oddities[i].message,
                                    units_format_count((int64_t)(log->oddities[i] & INT64_MAX)).text,
                                    oddities[i].effect);
        else
            catalog_replace_warning(catalog, oddities[i].code, "%s %s", oddities[i].message,
                                    oddities[i].effect);
    }
}

void range_log_warn_unused(struct range_log *log, struct catalog *catalog, const text_vec *functions,
                           const text_vec *domains)
{
    vec_each (domain, domains) {
        bool missing;
        intern(&log->labels.strings, *domain, strlen(*domain), &missing);
        if (missing && strcmp(*domain, DEFAULT_DOMAIN) != 0)
            catalog_warn(catalog, "unknown_domain", "--domain names '%s', which the program never used.",
                         *domain);
    }
    vec_each (function, functions) {
        bool missing;
        intern(&log->functions_found, *function, strlen(*function), &missing);
        if (missing)
            catalog_warn(
                catalog, "range_function",
                "--range-function found no %s. It takes a Python function and the module that defines it, as "
                "`plait report hotspots` names them.",
                *function);
    }
    const struct gate *gate = log->gate;
    if (gate->options.has_trigger && gate->triggers <= gate->options.skip)
        catalog_warn(catalog, "nothing_captured",
                     "Nothing was recorded: the range '%s' began %" PRId64 " time%s%s.", log->labels.trigger,
                     gate->triggers, text_plural(gate->triggers),
                     gate->triggers ? ", and --capture-skip passed over all" : "");
    else if (!gate->windows.count)
        catalog_warn(catalog, "nothing_captured", "Nothing was recorded: the recording was never resumed.");
}

void range_log_fini(struct range_log *log)
{
    recent_rows_fini(&log->payloads);

    label_table_fini(&log->labels);
    interner_fini(&log->functions_found);
}
