#include "analysis/engine/range_filter.h"

#include "common/base/text.h"

// What the filters say about a range's name and domain.
enum trait {
    NAMED = 1,          // range= and domain= both match it, as far as they are given
    BANNED = 2,         // range!= matches it
    IN_DOMAIN = 4,      // domain= matches it, or is not given
    DURING = 8,         // during= matches it
    NOT_DURING = 16,    // during!= matches it
    ANY = 32,           // every range has this
    NOT_IN_DOMAIN = 64, // domain!= matches it
};

enum { MOST_TASKS_DEEP = 8 };

// What the filters of one key say: whether any is positive, and whether a positive or a negated one matches.
struct match {
    bool asked, wanted, banned;
};

static void add_to_match(struct match *match, const struct filter *filter, bool matches)
{
    match->asked |= !filter->negated;
    if (filter->negated)
        match->banned |= matches;
    else
        match->wanted |= matches;
}

static struct match match_name(const struct query *query, enum key key, const struct result_range *range)
{
    struct match match = {0};
    vec_each (filter, &query->filters) {
        if (filter->key != key)
            continue;
        bool matches = key == KEY_DOMAIN ? text_matches(filter->pattern, range->domain)
                                         : text_matches_range(filter->pattern, range->domain, range->name);
        add_to_match(&match, filter, matches);
    }
    return match;
}

// `json` is the payload. A double also matches by its numeric value, and a text matches without its quotes.
static bool payload_matches(const char *pattern, const struct range_event *range, buffer *json)
{
    if (range->payload_type == PAYLOAD_DOUBLE) {
        char *end;
        double number = strtod(pattern, &end);
        if (*pattern && !*end && number == double_from_bits((uint64_t)range->payload))
            return true;
    }
    if (json->count < 2 || json->at[0] != '"')
        return text_matches(pattern, json->at);
    json->at[json->count - 1] = '\0';
    bool matches = text_matches(pattern, json->at + 1);
    json->at[json->count - 1] = '"';
    return matches;
}

static unsigned traits_of(const struct range_filter *filter, const struct range_event *range)
{
    return filter->traits.at[result_range_of(filter->result, range)];
}

static struct match match_payload(const struct range_filter *filter, const struct range_event *range)
{
    struct match match = {0};
    if (!range->payload_type || !(traits_of(filter, range) & filter->payload_targets))
        return match;
    SCOPED(drop_vec) buffer json = {0};
    result_add_payload(filter->result, range->payload_type, range->payload, &json);
    vec_each (given, &filter->query->filters)
        if (given->key == KEY_PAYLOAD)
            add_to_match(&match, given, payload_matches(given->pattern, range, &json));
    return match;
}

static void find_traits(struct range_filter *filter)
{
    const struct result *result = filter->result;
    vec_each (range, &result->ranges) {
        struct match name = match_name(filter->query, KEY_RANGE, range);
        struct match domain = match_name(filter->query, KEY_DOMAIN, range);
        struct match during = match_name(filter->query, KEY_DURING, range);
        bool in_domain = !domain.asked || domain.wanted;
        bool has_name = !name.asked || name.wanted;
        unsigned traits = ANY;
        traits |= in_domain && has_name ? NAMED : 0;
        traits |= name.banned ? BANNED : 0;
        traits |= in_domain ? IN_DOMAIN : 0;
        traits |= domain.banned ? NOT_IN_DOMAIN : 0;
        traits |= during.wanted ? DURING : 0;
        traits |= during.banned ? NOT_DURING : 0;
        bool is_none = range == result->ranges.at; // the range 0
        vec_push(&filter->traits, (uint16_t)(is_none ? 0 : traits));
        filter->asks_for_range = name.asked || domain.asked;
        filter->named.is_asked = name.asked;
        filter->during.is_asked = during.asked;
    }
    vec_each (path, &result->paths) {
        unsigned traits =
            path->range ? filter->path_traits.at[path->parent] | filter->traits.at[path->range] : 0;
        vec_push(&filter->path_traits, (uint16_t)traits);
    }
}

static void find_payload_targets(void *context, const struct range_event *range)
{
    struct range_filter *filter = context;
    if (range->payload_type)
        filter->payload_targets |= traits_of(filter, range) & (DURING | (filter->named.is_asked ? NAMED : 0));
}

static void add_span(span_set *spans, int64_t key, const struct range_event *range)
{
    if (range->style != RANGE_MARK)
        spans_add(spans, key, range->time_ns, range->time_ns + range->duration_ns, 0);
}

// Whether payload= is about the ranges around an event, and not only about those of during=.
static bool picks_by_owner(const struct range_filter *filter)
{
    return filter->payload_targets & (NAMED | ANY);
}

// Notes the times of the instances that during= and payload= are about.
static void find_instances(void *context, const struct range_event *range)
{
    struct range_filter *filter = context;
    unsigned traits = traits_of(filter, range);
    struct match payload = match_payload(filter, range);
    bool is_picked = (payload.wanted || !filter->asks_for_payload) && !payload.banned;
    if (traits & DURING && (is_picked || !(filter->payload_targets & DURING)))
        add_span(&filter->during.wanted, 0, range);
    if (traits & NOT_DURING)
        add_span(&filter->during.banned, 0, range);
    if (traits & filter->payload_targets & ~(unsigned)DURING && (payload.wanted || payload.banned))
        add_span(payload.banned ? &filter->picked.banned : &filter->picked.wanted,
                 range_owner(range->thread, range->task), range);
}

static bool scan_all(struct range_filter *filter, range_visitor *visit, void *context, struct error *err)
{
    return result_scan_ranges(filter->result, EVENT_RANGE, 0, INT64_MAX, visit, context, err);
}

static void seal(struct range_scope *scope)
{
    spans_seal(&scope->wanted);
    spans_seal(&scope->banned);
}

bool range_filter_init(struct range_filter *filter, struct result *result, const struct query *query,
                       struct error *err)
{
    *filter = (struct range_filter){.result = result, .query = query};
    find_traits(filter);
    unsigned keys = query_filtered_keys(query);
    vec_each (given, &query->filters)
        filter->asks_for_payload |= given->key == KEY_PAYLOAD && !given->negated;
    if (keys & 1U << KEY_PAYLOAD) {
        if (keys & (1U << KEY_RANGE | 1U << KEY_DURING) &&
            !scan_all(filter, find_payload_targets, filter, err))
            return false;
        if (!filter->payload_targets)
            filter->payload_targets = ANY;
        filter->picked.is_asked = filter->asks_for_payload && picks_by_owner(filter);
    }
    if (keys & (1U << KEY_PAYLOAD | 1U << KEY_DURING) && !scan_all(filter, find_instances, filter, err))
        return false;
    spans_merge(&filter->during.wanted);
    spans_merge(&filter->during.banned);
    seal(&filter->picked);
    return true;
}

void range_filter_fini(struct range_filter *filter)
{
    struct range_scope *scopes[] = {&filter->during, &filter->picked, &filter->named};
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        vec_fini(&scopes[i]->wanted);
        vec_fini(&scopes[i]->banned);
    }
    vec_fini(&filter->traits);
    vec_fini(&filter->path_traits);
}

// Whether one of the ranges around the event is among the spans. The event's context is the chain of those
// ranges.
static bool holds_event(const struct range_filter *filter, const span_set *spans, const struct event *event)
{
    const struct result_context *contexts = filter->result->contexts.at;
    for (context_id id = (context_id)event->context; id && spans->count; id = contexts[id].parent)
        if (spans_find(spans, contexts[id].owner, event_moment_ns(event), event_moment_ns(event)))
            return true;
    return false;
}

static bool is_filtering(const struct range_scope *scope)
{
    return scope->is_asked || scope->banned.count;
}

// How much of a stretch of time the filters on `during` keep. An instant counts as a nanosecond.
static int64_t time_kept_ns(const struct range_scope *during, int64_t start_ns, int64_t duration_ns)
{
    int64_t end_ns = start_ns + MAX(duration_ns, 1);
    int64_t wanted_ns =
        during->is_asked ? spans_overlap_ns(&during->wanted, start_ns, end_ns) : end_ns - start_ns;
    return part_of(wanted_ns, end_ns - start_ns - spans_overlap_ns(&during->banned, start_ns, end_ns),
                   end_ns - start_ns);
}

bool range_filter_keeps_event(const struct range_filter *filter, struct event *event)
{
    unsigned traits = filter->path_traits.at[filter->result->contexts.at[event->context].path];
    if ((filter->asks_for_range && !(traits & NAMED)) || traits & (BANNED | NOT_IN_DOMAIN))
        return false;
    if (filter->picked.is_asked && !holds_event(filter, &filter->picked.wanted, event))
        return false;
    if (holds_event(filter, &filter->picked.banned, event))
        return false;
    if (!is_filtering(&filter->during))
        return true;
    int64_t kept_ns = time_kept_ns(&filter->during, event->time_ns, event->duration_ns);
    if (event->duration_ns)
        event->value = part_of(event->value, kept_ns, event->duration_ns);
    return kept_ns > 0;
}

// Whether the range lies inside a span of its thread, of its task, or of the task in which it began
// (`within`).
static bool holds_range(const span_set *spans, const struct range_event *range)
{
    int64_t end_ns = range->time_ns + range->duration_ns;
    return spans->count &&
           (spans_find(spans, range_owner(range->thread, 0), range->time_ns, end_ns) ||
            (range->task && spans_find(spans, range_owner(0, range->task), range->time_ns, end_ns)) ||
            (range->within && spans_find(spans, range_owner(0, range->within), range->time_ns, end_ns)));
}

static bool is_named(void *context, const struct range_event *range)
{
    const struct range_filter *filter = context;
    unsigned traits = traits_of(filter, range);
    return traits & BANNED || (traits & NAMED && filter->named.is_asked);
}

static void find_named(void *context, const struct range_event *range, int64_t count)
{
    (void)count;
    struct range_filter *filter = context;
    if (is_named(filter, range))
        add_span(traits_of(filter, range) & BANNED ? &filter->named.banned : &filter->named.wanted,
                 range_owner(range->thread, range->task), range);
}

struct inner_search {
    const span_set *spans;
    span_set more;
};

static void find_inner_task(void *context, const struct range_event *range)
{
    struct inner_search *inner_search = context;
    owner_id owner = range_owner(0, range->task);
    if (range->task && range->within && holds_range(inner_search->spans, range) &&
        !spans_find(inner_search->spans, owner, range->time_ns, range->time_ns + range->duration_ns))
        add_span(&inner_search->more, owner, range);
}

// Adds the ranges of tasks that ran inside the spans. A range knows only the next task around it, which may
// be a generator inside another task, so this takes a pass for each level.
static bool add_inner_tasks(struct range_filter *filter, span_set *spans, struct error *err)
{
    bool has_tasks = false, scanned = true;
    vec_each (span, spans)
        has_tasks |= span->key & 1; // range_owner makes a task odd
    for (int depth = 0; has_tasks && scanned && depth < MOST_TASKS_DEEP; depth++) {
        struct inner_search inner_search = {.spans = spans};
        scanned = scan_all(filter, find_inner_task, &inner_search, err);
        vec_each (span, &inner_search.more)
            vec_push(spans, *span);
        spans_seal(spans);
        has_tasks = inner_search.more.count;
        vec_fini(&inner_search.more);
    }
    return scanned;
}

bool range_filter_learn_nesting(struct range_filter *filter, struct error *err)
{
    if (filter->knows_nesting)
        return true;
    filter->knows_nesting = true;
    if (query_filtered_keys(filter->query) & 1U << KEY_RANGE &&
        !result_scan_like_ranges(filter->result, 0, INT64_MAX,
                                 (struct like_ranges_visitor){find_named, is_named, filter, NULL}, err))
        return false;
    seal(&filter->named);
    return add_inner_tasks(filter, &filter->named.wanted, err) &&
           add_inner_tasks(filter, &filter->named.banned, err) &&
           add_inner_tasks(filter, &filter->picked.wanted, err) &&
           add_inner_tasks(filter, &filter->picked.banned, err);
}

bool range_filter_keeps_domain(const struct range_filter *filter, range_id range)
{
    return (filter->traits.at[range] & (IN_DOMAIN | NOT_IN_DOMAIN)) == IN_DOMAIN;
}

bool range_filter_counts_during(const struct range_filter *filter, range_id range)
{
    return !filter->during.is_asked || filter->traits.at[range] & DURING;
}

bool range_filter_keeps_range(const struct range_filter *filter, const struct range_event *range)
{
    if (!filter->query->filters.count)
        return true;
    unsigned traits = traits_of(filter, range);
    if (!range_filter_keeps_domain(filter, result_range_of(filter->result, range)))
        return false;
    if (traits & BANNED || holds_range(&filter->named.banned, range))
        return false;
    if (filter->named.is_asked && !(traits & NAMED) && !holds_range(&filter->named.wanted, range))
        return false;
    struct match payload = picks_by_owner(filter) ? match_payload(filter, range) : (struct match){0};
    if (payload.banned || holds_range(&filter->picked.banned, range))
        return false;
    if (filter->picked.is_asked && !payload.wanted && !holds_range(&filter->picked.wanted, range))
        return false;
    return !is_filtering(&filter->during) ||
           time_kept_ns(&filter->during, range->time_ns, range->duration_ns) > 0;
}

bool range_filter_goes_by_name(const struct range_filter *filter, const struct range_event *range)
{
    return !filter->payload_targets && !is_filtering(&filter->during) && !filter->named.banned.count &&
           (!filter->named.is_asked || traits_of(filter, range) & NAMED);
}
