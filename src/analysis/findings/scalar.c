// Names, in the summary, the hottest floating-point loop of the user's own code that the compiler has not
// vectorised. A site is one native function, and IN_SCALAR_LOOP is its time in such loops.
#include "analysis/findings/findings.h"
#include "analysis/measures/vectors.h"

enum { PARTS_OF_THE_CPU = 10 }; // a loop is reported from 1/10 of the CPU time

void findings_add_scalar_loop(struct selection *selection, struct table *out)
{
    SCOPED(drop_vec) vector_site_vec sites = {0};
    vectors_find_sites(selection, 0, &sites);
    const struct vector_site *worst = NULL;
    vec_each (site, &sites)
        if (site->frame.origin == ORIGIN_USER &&
            (!worst || vector_site_part(site, IN_SCALAR_LOOP) > vector_site_part(worst, IN_SCALAR_LOOP)))
            worst = site;
    int64_t time_ns = worst ? vector_site_part(worst, IN_SCALAR_LOOP) : 0;
    if (!worst || time_ns < selection->totals.cpu_ns / PARTS_OF_THE_CPU ||
        !findings_matter(selection, time_ns, 20))
        return;
    bool is_generated = worst->frame.kind == frame_kind_names[FRAME_JIT];
    const char *advice =
        is_generated ? "in Numba, pass contiguous arrays, and let fastmath=True reorder a sum"
                     : "compile with -O3 for this CPU, and let -ffast-math or `omp simd` reorder a sum";
    double percent = 100.0 * (double)time_ns / (double)selection->totals.cpu_ns;
    struct finding finding = {.section = "diagnoses", .code = "scalar_loop"};
    finding.title = findings_say(selection, "%.0f%% of the CPU is in a scalar floating-point loop in %s",
                                 percent, findings_function(selection, &worst->frame));
    finding.detail =
        findings_say(selection,
                     "It computes one value at a time. If its steps are independent, vector instructions "
                     "could do several: %s.",
                     advice);
    finding.next_command = findings_command(selection, "vectors", NULL, NULL);
    findings_add(out, finding);
}
