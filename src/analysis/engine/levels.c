#include "analysis/engine/levels.h"

#include "common/base/numbers.h"

static struct level_part *find_part(struct levels *levels, process_id process, uint32_t series)
{
    uint64_t key = (uint64_t)process << 32 | series;
    uint32_t place = idmap_get(&levels->places, key);
    if (!place) {
        vec_push(&levels->parts, {process, levels->changes.count, 0});
        vec_push(&levels->changes, {.series = series});
        place = (uint32_t)levels->parts.count;
        idmap_put(&levels->places, key, place);
    }
    return &levels->parts.at[place - 1];
}

void levels_change(struct levels *levels, process_id process, struct level_change change)
{
    struct level_part *part = find_part(levels, process, change.series);
    part->bytes += change.bytes;
    if (levels->changes.at[part->last].time_ns == change.time_ns) {
        levels->changes.at[part->last].bytes += change.bytes;
    } else {
        part->last = levels->changes.count;
        vec_push(&levels->changes, change);
    }
}

struct reading {
    struct levels *levels;
    struct selection *selection;
    bool by_group;
};

static void take_reading(void *context, const struct event *event)
{
    const struct reading *reading = context;
    struct selection *selection = reading->selection;
    process_id process = selection->result->threads.at[event->thread].process;
    if (!groups_have_thread(&selection->groups, event->thread) ||
        event->time_ns > selection->result->processes.at[process].end_ns)
        return;
    uint32_t series = reading->by_group ? groups_of_thread(&selection->groups, event->thread) : 0;
    int64_t bytes = event->value - find_part(reading->levels, process, series)->bytes;
    levels_change(reading->levels, process, (struct level_change){event->time_ns, bytes, series});
}

bool levels_read(struct levels *levels, struct selection *selection, enum event_kind kind, bool by_group,
                 struct error *err)
{
    return result_scan(selection->result, kind, 0, selection->to_ns, take_reading,
                       &(struct reading){levels, selection, by_group}, err);
}

static int compare_changes(const void *left, const void *right)
{
    const struct level_change *a = left, *b = right;
    return a->series != b->series ? COMPARE(a->series, b->series) : COMPARE(a->time_ns, b->time_ns);
}

void levels_seal(struct levels *levels, const struct result *result)
{
    vec_each (
        part,
        &levels->parts) { // it drops just after its process ends, so that a change at the very end counts
        struct level_change last = levels->changes.at[part->last];
        vec_push(&levels->changes, {MAX(result->processes.at[part->process].end_ns, last.time_ns) + 1,
                                    -part->bytes, last.series});
    }
    vec_sort(&levels->changes, compare_changes);
}

void levels_fini(struct levels *levels)
{
    vec_fini(&levels->changes);
    vec_fini(&levels->parts);
    idmap_fini(&levels->places);
}

void levels_each(const struct levels *levels, const struct selection *selection,
                 void (*visit)(void *context, struct level level), void *context)
{
    int64_t sum = 0; // is 0 again at the end of each series
    for (size_t i = 0; i + 1 < levels->changes.count; i++) {
        const struct level_change *change = &levels->changes.at[i];
        sum += change->bytes;
        struct level level = {change->series, MAX(change[0].time_ns, selection->from_ns),
                              MIN(change[1].time_ns, selection->to_ns), sum};
        if (level.bytes > 0 && level.from_ns < level.to_ns)
            visit(context, level);
    }
}

static void keep_highest(void *context, struct level level)
{
    struct level *highest = context;
    if (level.bytes > highest->bytes)
        *highest = level;
}

struct level levels_highest(const struct levels *levels, const struct selection *selection)
{
    struct level highest = {0};
    levels_each(levels, selection, keep_highest, &highest);
    return highest;
}

struct level levels_highest_without(const struct levels *levels, const struct levels *part,
                                    const struct selection *selection)
{
    SCOPED(levels_fini) struct levels rest = {0};
    size_t taken = 0;
    vec_each (change, &levels->changes) {
        for (; taken < part->changes.count && part->changes.at[taken].time_ns <= change->time_ns; taken++)
            vec_push(&rest.changes, {part->changes.at[taken].time_ns, -part->changes.at[taken].bytes, 0});
        vec_push(&rest.changes, *change);
    }
    return levels_highest(&rest, selection);
}

int64_t levels_at(const struct levels *levels, int64_t time_ns)
{
    int64_t sum = 0;
    vec_each (change, &levels->changes)
        sum += change->time_ns <= time_ns ? change->bytes : 0;
    return sum;
}
