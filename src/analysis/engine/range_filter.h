// Applies the filters on range, domain, during and payload: to events, and to the ranges themselves. A range
// is a span of time that the program marks through NVTX or ITT, and a domain is a namespace of ranges.
//
// range= keeps what happened inside a range, on its owner: the thread, asyncio task or generator that it
// belongs to. during= keeps what happened on any thread while the range was open. An instance is one run of a
// range, and its payload is a value that the program attached to it. payload= picks among the instances of
// the ranges that range= or during= name. If those have no payloads, it picks among the instances of all
// ranges.
#pragma once
#include "analysis/engine/query.h"
#include "analysis/engine/spans.h"
#include "store/read/result.h"

// The times that one kind of filter is about. A span's key is its range's owner, or 0 for during=.
struct range_scope {
    bool is_asked; // there is a filter that is not negated, so only `wanted` is kept
    span_set wanted;
    span_set banned; // by a negated filter
};

struct range_filter {
    struct result *result;
    const struct query *query;
    VEC(uint16_t) traits;                  // by range: which filters match it, as a set of enum trait
    VEC(uint16_t) path_traits;             // by path of open ranges: those of all its ranges together
    bool asks_for_range, asks_for_payload; // by a filter that is not negated
    unsigned payload_targets;              // the traits of the ranges that payload= picks among
    struct range_scope during;             // of during=
    struct range_scope picked;             // of payload=
    struct range_scope named; // of range=; only for filtering ranges, as an event lists those around it
    bool knows_nesting;       // range_filter_learn_nesting has run
};

MUST_USE bool range_filter_init(struct range_filter *filter, struct result *result, const struct query *query,
                                struct error *err);
void range_filter_fini(struct range_filter *filter);

// If during= keeps only a part of the event's duration, its value is cut to that part.
bool range_filter_keeps_event(const struct range_filter *filter, struct event *event);

// Must be called before range_filter_keeps_range. It does its work only once.
MUST_USE bool range_filter_learn_nesting(struct range_filter *filter, struct error *err);
// A range is kept if it matches, or lies inside one that does.
bool range_filter_keeps_range(const struct range_filter *filter, const struct range_event *range);
// Whether the answer of range_filter_keeps_range is the same for every instance with this name.
bool range_filter_goes_by_name(const struct range_filter *filter, const struct range_event *range);

bool range_filter_keeps_domain(const struct range_filter *filter, range_id range);
// Whether during= names the range, or there is no such filter.
bool range_filter_counts_during(const struct range_filter *filter, range_id range);

// The moment at which an event's stack and open ranges were seen, which is its end.
static inline int64_t event_moment_ns(const struct event *event)
{
    return event->time_ns + event->duration_ns;
}
