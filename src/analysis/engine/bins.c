#include "analysis/engine/bins.h"

#include "common/base/clock.h"

enum { USUAL_BINS = 60 };

// The narrowest width of 1, 2 or 5 times a power of ten that gives at most USUAL_BINS, each at least five
// sampling intervals wide.
static int64_t usual_bin_ns(const struct selection *selection)
{
    int64_t least_ns = MAX((selection->totals.to_ns - selection->totals.from_ns) / USUAL_BINS,
                           5 * selection->result->interval_ns);
    static const int64_t factors[] = {1, 2, 5};
    for (int64_t power = MILLISECOND;; power *= 10)
        for (size_t i = 0; i < COUNT_OF(factors); i++)
            if (factors[i] * power >= least_ns)
                return factors[i] * power;
}

// The width that gives `wanted` bins. There are at most a million bins, and none is narrower than a
// microsecond.
static int64_t width_for_count_ns(int64_t length_ns, int64_t wanted)
{
    int64_t most = MAX(MIN(length_ns / MICROSECOND, 1000000), 1);
    int64_t count = MIN(wanted, most);
    return MAX((length_ns + count - 1) / count, 1);
}

struct bins bins_for(const struct selection *selection)
{
    const struct query *query = selection->query;
    int64_t length_ns = selection->totals.to_ns - selection->totals.from_ns;
    int64_t width_ns = query->bin_count ? width_for_count_ns(length_ns, query->bin_count) : query->bin_ns;
    if (!width_ns)
        width_ns = usual_bin_ns(selection);
    size_t count = (size_t)MAX((length_ns + width_ns - 1) / width_ns, 1);
    return (struct bins){selection->totals.from_ns, selection->totals.to_ns, width_ns, count};
}

bool bins_refuse(struct error *err)
{
    return error_wrong_call(
        err, "that timeline would have over ten million rows; choose a wider --bin or a shorter --time");
}
