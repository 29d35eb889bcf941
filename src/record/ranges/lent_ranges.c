#include "record/ranges/lent_ranges.h"

#include "common/base/cleanup.h"

static bool is_still_open(const struct range_streams *streams, const struct lent_range *lent)
{
    const struct range_stream *lender = range_streams_find(streams, lent->tid);
    return open_ranges_is_still_open(&streams->open, lender ? &lender->ranges : NULL, &lent->range);
}

static bool has_label(const enclosing_range_vec *ranges, label_id label)
{
    vec_each (range, ranges)
        if (range->label == label)
            return true;
    return false;
}

void lent_ranges_list(struct range_streams *streams, pid_t tid, struct wire_place place,
                      uint64_t python_context, lent_range_vec *out)
{
    out->count = 0;
    struct range_stream *reader = range_streams_find(streams, tid);
    if (!reader || place.block == WIRE_PLACE_UNKNOWN)
        return;
    range_streams_read_to(streams, reader, place);
    SCOPED(drop_vec) enclosing_range_vec own = {0};
    open_ranges_list_enclosing(&streams->open, &reader->ranges, python_context, &own);

    // Jobs can submit jobs without end, each in a range. One that has ended adds nothing to another of its
    // name.
    for (size_t i = 0; reader->lent && i < reader->lent->count; i++) {
        const struct lent_range *lent = &reader->lent->at[i];
        if (!has_label(&own, lent->range.label) || is_still_open(streams, lent))
            vec_push(out, *lent);
    }
    vec_each (range, &own)
        vec_push(out, {*range, tid});
    if (out->count > MOST_ENCLOSING) {
        streams->log->oddities[ODDITY_CROWDED_CONTEXT]++;
        memmove(out->at + OUTERMOST_RANGES, out->at + out->count - INNERMOST_RANGES,
                INNERMOST_RANGES * sizeof *out->at);
        out->count = MOST_ENCLOSING;
    }
}

void lent_ranges_set(struct range_streams *streams, pid_t tid, const lent_range_vec *ranges)
{
    bool has_any = ranges && ranges->count;
    struct range_stream *worker =
        has_any ? range_streams_find_or_add(streams, tid) : range_streams_find(streams, tid);
    if (worker)
        worker->lent = has_any ? ranges : NULL;
}

void lent_ranges_take_all_back(struct range_streams *streams)
{
    vec_each (reader, &streams->readers)
        reader->lent = NULL;
}

static owner_id owner_of_ended_ranges(struct range_log *log)
{
    if (!log->task_of_ended_ranges)
        log->task_of_ended_ranges = ++log->task_count;
    return range_owner(0, log->task_of_ended_ranges);
}

context_id lent_ranges_context(struct range_streams *streams, const struct range_stream *worker,
                               int64_t time_ns, context_id outer)
{
    context_id id = outer;
    for (size_t i = 0; worker->lent && i < worker->lent->count; i++) {
        const struct lent_range *lent = &worker->lent->at[i];
        struct range_stream *lender = range_streams_find(streams, lent->tid);
        if (lender && lender != worker)
            range_streams_read_until(streams, lender, time_ns);
        owner_id owner =
            is_still_open(streams, lent) ? lent->range.owner : owner_of_ended_ranges(streams->log);
        id = label_table_context(&streams->log->labels, id, lent->range.label, owner);
    }
    return id;
}
