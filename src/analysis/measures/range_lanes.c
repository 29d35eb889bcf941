#include "analysis/measures/range_lanes.h"

#include "common/base/hash.h"
#include "common/base/numbers.h"

// A family is the ranges of one thread, domain, style and depth. It needs several lanes only if they overlap.
struct builder {
    struct range_lanes *lanes;
    const struct result *result;
    struct idmap families; // a family's number, from 1
    VEC(id_vec) members;   // the indices of each family's lanes
    // A shortcut for runs of similar ranges: the last range, and its lane if that was its family's first.
    struct range_event last;
    struct range_lane *first_lane;
};

static inline int64_t end_of(const struct range_lane *lane)
{
    return lane->ends_ns.count ? lane->ends_ns.at[lane->ends_ns.count - 1] : 0;
}

// Ranges arrive in the order of their ends, so a range fits after the last one of a lane, or not into that
// lane at all.
static struct range_lane *find_lane(struct builder *builder, const struct range_event *range)
{
    enum { MOST_TRIED = 256 };
    const char *domain = builder->result->ranges.at[result_range_of(builder->result, range)].domain;
    bool is_mark = range->style == RANGE_MARK;
    uint64_t key = hash_word(is_mark ? 0 : (uintptr_t)domain + ((uint64_t)range->depth << 48),
                             (uint64_t)range->thread << 2 | (uint64_t)range->style);
    uint32_t family = idmap_get(&builder->families, key);
    if (!family)
        family = (uint32_t)builder->families.count + 1;
    idmap_put(&builder->families, key, family);
    id_vec *members = vec_slot(&builder->members, family - 1);
    for (size_t i = 0; i < MIN(members->count, MOST_TRIED); i++) {
        // Of very many lanes, only the oldest and the newest are tried.
        size_t member = i < MOST_TRIED / 2 ? i : members->count - 1 - (i - MOST_TRIED / 2);
        struct range_lane *lane = vec_slot(&builder->lanes->all, members->at[member]);
        if (end_of(lane) <= range->time_ns) {
            builder->last = *range;
            builder->first_lane = i ? NULL : lane;
            return lane;
        }
    }
    builder->first_lane = NULL;
    vec_push(members, (uint32_t)builder->lanes->all.count);
    vec_push(&builder->lanes->all, {.thread = (uint32_t)range->thread,
                                    .has_marks = is_mark,
                                    .domain = is_mark ? "" : domain,
                                    .style = range->style,
                                    .depth = is_mark ? 0 : range->depth});
    return &builder->lanes->all.at[builder->lanes->all.count - 1];
}

static void add_range(void *context, const struct range_event *range)
{
    struct builder *builder = context;
    const struct range_event *last = &builder->last;
    struct range_lane *lane = builder->first_lane;
    if (!lane || range->label != last->label || range->thread != last->thread ||
        range->depth != last->depth || range->style != last->style || end_of(lane) > range->time_ns)
        lane = find_lane(builder, range);
    if (range->payload_type) {
        *vec_slot(&lane->payloads, lane->labels.count) = range->payload;
        *vec_slot(&lane->payload_types, lane->labels.count) = (uint8_t)range->payload_type;
    }
    vec_push(&lane->starts_ns, range->time_ns);
    vec_push(&lane->ends_ns, range->time_ns + range->duration_ns);
    vec_push(&lane->labels, (uint32_t)range->label);
}

static int compare_lanes(const void *left, const void *right)
{
    const struct range_lane *a = left, *b = right;
    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    if (a->style != b->style)
        return COMPARE(a->style, b->style);
    int by_domain = strcmp(a->domain, b->domain);
    if (by_domain)
        return by_domain;
    return a->depth != b->depth ? COMPARE(a->depth, b->depth) : COMPARE(b->labels.count, a->labels.count);
}

bool range_lanes_build(struct range_lanes *lanes, struct result *result, struct error *err)
{
    struct builder builder = {.lanes = lanes, .result = result};
    bool scanned = result_scan_ranges(result, EVENT_RANGE, 0, INT64_MAX, add_range, &builder, err);
    vec_each (members, &builder.members)
        vec_fini(members);
    vec_fini(&builder.members);
    idmap_fini(&builder.families);
    vec_sort(&lanes->all, compare_lanes);
    return scanned;
}

void range_lanes_fini(struct range_lanes *lanes)
{
    vec_each (lane, &lanes->all) {
        vec_fini(&lane->starts_ns);
        vec_fini(&lane->ends_ns);
        vec_fini(&lane->labels);
        vec_fini(&lane->payloads);
        vec_fini(&lane->payload_types);
    }
    vec_fini(&lanes->all);
}

static size_t first_ending_after(const struct range_lane *lane, size_t low, int64_t time_ns)
{
    for (size_t high = lane->ends_ns.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (lane->ends_ns.at[middle] > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void range_lane_pieces(const struct range_lane *lane, int64_t from_ns, int64_t to_ns, int64_t least_ns,
                       range_piece_vec *out)
{
    out->count = 0;
    for (size_t first = first_ending_after(lane, 0, from_ns - 1), end;
         first < lane->labels.count && lane->starts_ns.at[first] <= to_ns; first = end) {
        int64_t start_ns = lane->starts_ns.at[first];
        end = MAX(first_ending_after(lane, first, start_ns + least_ns), first + 1);
        struct range_piece piece = {start_ns, lane->ends_ns.at[end - 1], (first + end) / 2, end - first};
        struct range_piece *last = out->count ? &out->at[out->count - 1] : NULL;
        if (last && !lane->has_marks && last->count > 1 && piece.count > 1 &&
            start_ns - last->end_ns < least_ns / 2) {
            last->end_ns = piece.end_ns;
            last->count += piece.count;
        } else {
            vec_push(out, piece);
        }
    }
}
