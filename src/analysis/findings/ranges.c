// Names the ranges that took the most time, and an instance that was much slower than the others.
#include "analysis/findings/findings.h"
#include "analysis/measures/range_stats.h"
#include "common/base/text.h"
#include "common/base/units.h"

enum { MOST_RANGES = 5, LONGEST_PAYLOAD = 40 };

static const char *shown_name(const struct result_range *range)
{
    return *range->name ? range->name : "(unnamed)";
}

static void add_range(const struct selection *selection, const struct range_stat *stat, struct table *out)
{
    const struct result_range *range = &selection->result->ranges.at[stat->range];
    const char *note =
        stat->count == 1
            ? findings_say(selection, "%s, once", findings_time(selection, stat->total_ns))
            : findings_say(selection, "%s: %s times, median %s", findings_time(selection, stat->total_ns),
                           units_format_count(stat->count).text, findings_time(selection, stat->median_ns));
    findings_add(out, (struct finding){
                          .section = "ranges",
                          .title = findings_say(selection, "The range %s took %s", shown_name(range), note),
                          .detail = findings_say(selection, "It holds %s of CPU.",
                                                 findings_time(selection, stat->cpu_ns)),
                          .next_command = findings_command(selection, "ranges", NULL, NULL),
                          .value = stat->cpu_ns,
                          .name = shown_name(range),
                          .place = strcmp(range->domain, DEFAULT_DOMAIN) == 0 ? "" : range->domain,
                          .note = note,
                      });
}

static const char *pattern_for(const struct selection *selection, const struct result_range *range)
{
    vec_each (other, &selection->result->ranges)
        if (other != range && other->name == range->name)
            return findings_say(selection, "%s@%s", range->name, range->domain);
    return range->name;
}

static void add_slow_instance(const struct selection *selection, const struct range_stat *stat,
                              struct table *out)
{
    const struct result_range *range = &selection->result->ranges.at[stat->range];
    const struct range_event *slowest = &stat->slowest;
    const char *payload = result_payload(selection->result, slowest->payload_type, slowest->payload);
    bool has_payload = *payload && strlen(payload) <= LONGEST_PAYLOAD;
    findings_add(
        out,
        (struct finding){
            .section = "notes",
            .title = findings_say(selection, "One %s was slow: %s, against a median of %s", shown_name(range),
                                  findings_time(selection, slowest->duration_ns),
                                  findings_time(selection, stat->median_ns)),
            .detail = findings_say(selection, "It began at %.3f s%s%s.", (double)slowest->time_ns / 1e9,
                                   has_payload ? ", with the payload " : "", has_payload ? payload : ""),
            .next_command = findings_command(selection, "outliers", "--range", pattern_for(selection, range)),
        });
}

bool findings_add_ranges(struct selection *selection, struct table *out, struct error *err)
{
    SCOPED(drop_vec) range_stat_vec stats = {0};
    if (selection->query->group_by & ~(unsigned)FRAME_KEYS) // the groups are listed instead
        return true;
    if (!range_stats(selection, &stats, err))
        return false;
    for (size_t i = 0; i < MIN(stats.count, MOST_RANGES); i++)
        add_range(selection, &stats.at[i], out);
    const struct range_stat *uneven = range_stats_most_uneven(&stats, &selection->totals);
    if (uneven)
        add_slow_instance(selection, uneven, out);
    return true;
}
