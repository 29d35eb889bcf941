#include "analysis/engine/bins.h"

#include "common/base/clock.h"

enum { USUAL_BINS = 60 };

// A round width that gives enough samples to a bin.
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

struct bins bins_for(const struct selection *selection)
{
    int64_t from_ns = selection->totals.from_ns, to_ns = selection->totals.to_ns;
    int64_t width_ns = selection->query->bin_ns ? selection->query->bin_ns : usual_bin_ns(selection);
    return (struct bins){from_ns, to_ns, width_ns,
                         (size_t)MAX((to_ns - from_ns + width_ns - 1) / width_ns, 1)};
}

bool bins_refuse(struct error *err)
{
    return error_wrong_call(
        err, "that timeline would have over ten million rows; choose a wider --bin or a shorter --time");
}
