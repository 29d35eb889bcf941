#include "output/vtune/translation.h"

#include <limits.h>
#include <stdarg.h>

#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/text.h"

#define SAMPLING_KNOBS "  sampling-interval=MS   Time between samples: by default 10, or 1 with hw\n"

static const struct vtune_analysis analyses[] = {
    {"hotspots", "hs", "hotspots",
     SAMPLING_KNOBS "  sampling-mode=sw|hw    plait samples by timer in both\n"},
    {"threading", "tr", "hotspots,threading",
     SAMPLING_KNOBS "  sampling-and-waits=sw|hw\n                         plait times waits in both\n"},
    {"memory-consumption", "mc", "memory",
     "  mem-object-size-min-thres=BYTES\n"
     "                         Mean bytes between sampled allocations; up to 32 records\n"
     "                         every one. By default 512 KiB\n"},
};

bool vtune_find_analysis(const char *name, const struct vtune_analysis **out, struct error *err)
{
    static const char *const others[] = {"performance-snapshot",
                                         "uarch-exploration",
                                         "memory-access",
                                         "hpc-performance",
                                         "io",
                                         "anomaly-detection",
                                         "gpu-offload",
                                         "gpu-hotspots",
                                         "xpu-offload",
                                         "npu",
                                         "fpga-interaction",
                                         "system-overview",
                                         "graphics-rendering",
                                         "platform-profiler",
                                         "throttling",
                                         "tsx-exploration",
                                         "tsx-hotspots",
                                         "sgx-hotspots",
                                         "advanced-hotspots",
                                         "general-exploration",
                                         "concurrency",
                                         "locksandwaits"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcmp(name, others[i]) == 0)
            return error_wrong_call(
                err, "plait has no %s analysis; it has hotspots, threading and memory-consumption", name);
    size_t index = 0;
    bool is_known = choice_find(CHOICES(analyses, COUNT_OF(analyses)), "analysis", name, &index, err);
    *out = &analyses[index];
    return is_known;
}

// Collects the options of `plait record`.
struct translation {
    const struct vtune_call *call;
    const struct vtune_analysis *analysis;
    struct interner *texts;
    text_vec *out;
    bool attaches;
};

__attribute__((format(printf, 2, 3))) static void add(const struct translation *to, const char *format, ...)
{
    char word[PATH_MAX + 32];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(word, sizeof word, format, arguments);
    va_end(arguments);
    vec_push(to->out, intern_text(to->texts, word));
}

// Leaves `*index` as it is if `value` is NULL.
static bool choose(const char *value, const char *what, struct choices choices, size_t *index,
                   struct error *err)
{
    return !value || choice_find(choices, what, value, index, err);
}

static bool check_knob(const struct translation *to, const char *knob, struct error *err)
{
    static const struct {
        const char *name;
        const char *codes; // of the analyses that have it
        const char *note;  // why it has no effect; NULL if it has one
    } knobs[] = {
        {"sampling-interval", "hs tr mc", NULL},
        {"sampling-mode", "hs", NULL},
        {"sampling-and-waits", "tr", NULL},
        {"mem-object-size-min-thres", "mc", NULL},
        {"enable-stack-collection", "hs tr mc", "stacks are always recorded"},
        {"stack-size", "hs tr mc", "stacks are always recorded whole"},
        {"enable-user-tasks", "hs tr mc", "ITT tasks are always recorded"},
        {"enable-user-sync", "hs tr mc", "threading always records ITT's sync objects"},
        {"enable-characterization-insights", "hs", "`plait report vectors` always has them"},
        {"slow-frames-threshold", "hs tr", "`plait report outliers` finds slow frames"},
        {"fast-frames-threshold", "hs tr", "`plait report outliers` finds slow frames"},
    };
    SCOPED(drop_memory) char *name = alloc_copy(knob, strcspn(knob, "="));
    size_t index;
    if (!choice_find(CHOICES(knobs, COUNT_OF(knobs)), "knob", name, &index, err))
        return false;
    if (!strstr(knobs[index].codes, to->analysis->code))
        return error_wrong_call(err, "%s has no knob %s; see `plait -help collect %s`", to->analysis->name,
                                name, to->analysis->name);
    if (knobs[index].note)
        vtune_say(to->call, "note: the knob %s has no effect: %s", name, knobs[index].note);
    return knobs[index].note || knob[strlen(name)] || error_wrong_call(err, "-knob needs %s=VALUE", name);
}

static bool add_interval(const struct translation *to, struct error *err)
{
    static const char *const modes[] = {"sw", "hw"};
    static const struct {
        const char *name;
        double interval_ms;
    } lengths[] = {{"veryshort", 4}, {"short", 10}, {"medium", 20}, {"long", 100}};
    const struct vtune_call *call = to->call;
    const char *given = vtune_knob(call, VT_KNOB, "sampling-interval", NULL);
    const char *mode = vtune_knob(call, VT_KNOB, "sampling-and-waits", NULL);
    mode = vtune_knob(call, VT_KNOB, "sampling-mode", mode);
    size_t is_hardware = 0;
    size_t length = 1; // "short"
    if (!choose(mode, "sampling mode", CHOICES(modes, COUNT_OF(modes)), &is_hardware, err) ||
        !choose(vtune_value(call, VT_DURATION_TYPE, NULL), "duration type",
                CHOICES(lengths, COUNT_OF(lengths)), &length, err))
        return false;
    double interval_ms = lengths[length].interval_ms / (is_hardware ? 10 : 1);
    if (given && !vtune_number(given, "sampling-interval", &interval_ms, err))
        return false;
    if (is_hardware)
        vtune_say(call, "note: plait samples by timer, not by hardware events");
    if (interval_ms < 0.1)
        vtune_say(call, "note: samples are 0.1 ms apart, which is the least");
    add(to, "--interval=%.0fus", 1000 * MAX(interval_ms, 0.1));
    return true;
}

static bool add_memory_interval(const struct translation *to, struct error *err)
{
    enum { USUAL_THRESHOLD = 32 };
    const char *given = vtune_knob(to->call, VT_KNOB, "mem-object-size-min-thres", NULL);
    double bytes = 0;
    if (given && !vtune_number(given, "mem-object-size-min-thres", &bytes, err))
        return false;
    if (given)
        add(to, bytes <= USUAL_THRESHOLD ? "--memory-interval=exact" : "--memory-interval=%.0f", bytes);
    return true;
}

// Translates one rule of -strategy, NAME:SELF:CHILDREN. It says whether to trace the program NAME, and
// whether to trace its children. An empty name is any program.
static bool add_strategy(const struct translation *to, const char *rule, struct error *err)
{
    SCOPED(drop_memory) char *name = alloc_copy(rule, strcspn(rule, ":"));
    const char *ways = rule + strlen(name);
    const char *program = to->call->operands.count ? to->call->operands.at[0] : "";
    bool is_first = !*name || strcmp(name, text_file_name(program)) == 0;
    if (strcmp(ways, ":trace:trace") == 0)
        return true;
    if (strcmp(ways, ":trace:notrace") == 0 && is_first)
        add(to, "--no-children");
    else if (strcmp(ways, ":notrace:notrace") == 0 && *name && !to->attaches)
        add(to, "--exclude-program=%s", text_file_name(name));
    else if (text_matches(":*trace:*trace", ways))
        vtune_say(
            to->call,
            "note: the strategy %s has no effect; -filter process!=NAME leaves a program out of a report",
            rule);
    else
        return error_wrong_call(err, "-strategy needs NAME:SELF:CHILDREN, with trace or notrace, not '%s'",
                                rule);
    return true;
}

// Older VTune scripts put a kind and some flags before the directory, as in all:rp=DIR. Those are dropped.
static bool add_search_dir(const struct translation *to, const char *given)
{
    const char *folder = access(given, F_OK) != 0 && strchr(given, '=') ? strchr(given, '=') + 1 : given;
    SCOPED(drop_memory) char *whole = realpath(folder, NULL);
    if (whole)
        add(to, "--search-dir=%s", whole);
    else
        vtune_say(to->call, "note: there is no %s to search", folder);
    return true;
}

// Adds an option whose value is a number, which `format` takes. It adds nothing for 0 or "unlimited".
static bool add_number(const struct translation *to, const struct vtune_given *given, const char *format,
                       struct error *err)
{
    SCOPED(drop_memory) char *name = alloc_printf("-%s", given->option->name);
    double number = 0;
    if (strcmp(given->value, "unlimited") != 0 && !vtune_number(given->value, name, &number, err))
        return false;
    if (number > 0)
        add(to, format, number);
    if (number > 0 && given->option->id == VT_DURATION && !to->attaches)
        add(to, "--kill");
    return true;
}

static bool add_option(const struct translation *to, const struct vtune_given *given, struct error *err)
{
    switch (given->option->id) {
    case VT_KNOB:
        return check_knob(to, given->value, err);
    case VT_SEARCH_DIR:
        return add_search_dir(to, given->value);
    case VT_TARGET_PID:
    case VT_TARGET_PROCESS:
        add(to, "--%s=%s", given->option->id == VT_TARGET_PID ? "pid" : "process", given->value);
        return true;
    case VT_DURATION:
        return add_number(to, given, "--duration=%fs", err);
    case VT_RESUME_AFTER:
        return add_number(to, given, "--resume-after=%fs", err);
    case VT_RING_BUFFER:
        return add_number(to, given, "--keep-last=%fs", err);
    case VT_DATA_LIMIT:
        return add_number(to, given, "--data-limit=%fMB", err);
    default:
        return true;
    }
}

bool vtune_translate_collection(const struct vtune_call *call, const struct vtune_analysis *analysis,
                                struct interner *texts, text_vec *out, struct error *err)
{
    const struct translation to = {
        call, analysis, texts, out,
        vtune_value(call, VT_TARGET_PID, vtune_value(call, VT_TARGET_PROCESS, NULL)) != NULL};
    add(&to, "--analysis=%s", analysis->analyses);
    vec_each (given, &call->options)
        if (!add_option(&to, given, err))
            return false;
    SCOPED(drop_vec) text_vec rules = {0};
    vtune_list(call, VT_STRATEGY, texts, &rules);
    vec_each (rule, &rules)
        if (!add_strategy(&to, *rule, err))
            return false;
    if (vtune_value(call, VT_START_PAUSED, NULL))
        add(&to, "--start-paused");
    if (vtune_value(call, VT_KEEP_SECRETS, NULL))
        add(&to, "--keep-secrets");
    if (!vtune_value(call, VT_FOLLOW_CHILD, "on"))
        add(&to, "--no-children");
    // The agent is plait's library that runs inside the profiled process.
    if (to.attaches && strcmp(analysis->analyses, "memory") == 0) {
        vtune_say(call, "note: to see its allocations, plait loads its agent into the process");
        add(&to, "--inject");
    }
    return add_interval(&to, err) && add_memory_interval(&to, err);
}

bool vtune_translate_query(const struct vtune_call *call, struct query *out, struct error *err)
{
    static const struct mode {
        const char *name;
        enum frames_mode frames;
    } runtimes[] = {{"auto", FRAMES_MIXED},
                    {"mixed", FRAMES_MIXED},
                    {"native", FRAMES_NATIVE},
                    {"managed", FRAMES_PYTHON}};
    static const struct mode stacks[] = {
        {"all", FRAMES_ALL}, {"user-only", FRAMES_USER}, {"user-plus-one", FRAMES_USER_PLUS_ONE}};
    static const char *const inlines[] = {"on", "off"};
    size_t runtime = 0, stack = SIZE_MAX, no_inline = 0;
    if (!choose(vtune_value(call, VT_MRTE_MODE, NULL), "-mrte-mode", CHOICES(runtimes, COUNT_OF(runtimes)),
                &runtime, err) ||
        !choose(vtune_value(call, VT_CALL_STACK_MODE, NULL), "-call-stack-mode",
                CHOICES(stacks, COUNT_OF(stacks)), &stack, err) ||
        !choose(vtune_value(call, VT_INLINE_MODE, NULL), "-inline-mode", CHOICES(inlines, COUNT_OF(inlines)),
                &no_inline, err))
        return false;
    out->frames = runtimes[runtime].frames;
    if (out->frames == FRAMES_MIXED && stack != SIZE_MAX)
        out->frames = stacks[stack].frames;
    out->no_inline = no_inline;
    out->time_span = vtune_value(call, VT_TIME_FILTER, NULL);
    return true;
}
