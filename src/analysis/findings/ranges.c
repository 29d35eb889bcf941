// Lists, for the summary, the annotated (NVTX or ITT) ranges that took the most time. Also reports one
// instance (a single run) of a range if it was much slower than the others of its name. A payload is the
// value that the program attached to an instance.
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
    const char *total = findings_time(selection, stat->total_ns);
    const char *note = findings_say(selection, "%s, once", total);
    if (stat->count != 1)
        note = findings_say(selection, "%s: %s times, median %s", total, units_format_count(stat->count).text,
                            findings_time(selection, stat->median_ns));
    struct finding finding = {
        .section = "ranges", .value = stat->cpu_ns, .name = shown_name(range), .note = note};
    finding.title = findings_say(selection, "The range %s took %s", shown_name(range), note);
    finding.detail = findings_say(selection, "It holds %s of CPU.", findings_time(selection, stat->cpu_ns));
    finding.next_command = findings_command(selection, "ranges", NULL, NULL);
    finding.place = strcmp(range->domain, DEFAULT_DOMAIN) == 0 ? "" : range->domain;
    findings_add(out, finding);
}

// How to name the range on the command line. The domain is needed only if another one has the same name.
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
    struct finding finding = {.section = "notes"};
    finding.title = findings_say(selection, "One %s was slow: %s, against a median of %s", shown_name(range),
                                 findings_time(selection, slowest->duration_ns),
                                 findings_time(selection, stat->median_ns));
    finding.detail = findings_say(selection, "It began at %.3f s%s%s.", (double)slowest->time_ns / 1e9,
                                  has_payload ? ", with the payload " : "", has_payload ? payload : "");
    finding.next_command = findings_command(selection, "outliers", "--range", pattern_for(selection, range));
    findings_add(out, finding);
}

bool findings_add_ranges(struct selection *selection, struct table *out, struct error *err)
{
    SCOPED(drop_vec) range_stat_vec stats = {0};
    // With --group-by thread or the like, the summary lists the groups instead.
    if (selection->query->group_by & ~(unsigned)FRAME_KEYS)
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
