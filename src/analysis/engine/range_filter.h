// Applies the filters on range, domain, during and payload: to events, and to the ranges themselves.
//
// A payload picks instances of the ranges that range= or during= name. If those have no payloads, it
// picks instances of any range.
#pragma once
#include "analysis/engine/query.h"
#include "analysis/engine/spans.h"
#include "store/read/result.h"

// The times, by owner, that a filter asks for and that a negated one rules out.
struct range_scope {
    bool is_asked;
    span_set wanted, banned;
};

struct range_filter {
    struct result *result;
    const struct query *query;
    VEC(uint16_t) traits, path_traits; // by range, and by path
    bool asks_for_range, asks_for_payload;
    unsigned payload_targets; // the traits of the ranges that a payload picks among
    struct range_scope during, picked;
    struct range_scope named; // for ranges only; an event's context says it all
    bool knows_nesting;
};

MUST_USE bool range_filter_init(struct range_filter *filter, struct result *result, const struct query *query,
                                struct error *err);
void range_filter_fini(struct range_filter *filter);

// An event that lasts longer than it is kept for keeps that part of its value.
bool range_filter_keeps_event(const struct range_filter *filter, struct event *event);

// Needed once, before the next.
MUST_USE bool range_filter_learn_nesting(struct range_filter *filter, struct error *err);
// A range is kept if it matches, or lies inside one that does.
bool range_filter_keeps_range(const struct range_filter *filter, const struct range_event *range);
// Whether that answer holds for all of its name, whenever they were.
bool range_filter_goes_by_name(const struct range_filter *filter, const struct range_event *range);

bool range_filter_keeps_domain(const struct range_filter *filter, range_id range);
// Whether during= names it, or nothing.
bool range_filter_counts_during(const struct range_filter *filter, range_id range);

// When its stack and its context were seen.
static inline int64_t event_moment_ns(const struct event *event)
{
    return event->time_ns + event->duration_ns;
}
