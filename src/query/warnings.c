#include "query/warnings.h"

#include "base/alloc.h"
#include "base/units.h"

static void add_count(struct profile *profile, const char *code, int64_t count, const char *what,
                      const char *effect)
{
    if (count) {
        SCOPED(drop_memory)
        char *message = alloc_printf("%s lost because plait fell behind the program: %s. %s", what,
                                     units_format_count(count).text, effect);
        vec_push(&profile->warnings, {code, intern_text(&profile->texts, message)});
    }
}

void warnings_complete(struct profile *profile)
{
    if (!profile->complete)
        vec_push(&profile->warnings,
                 {"incomplete",
                  "The recording is still running, or was cut off: this is what had been written by then."});
    add_count(profile, "lost_samples", profile->lost_samples, "Samples",
              "Their CPU time is counted as [unsampled].");
    add_count(profile, "lost_records", profile->lost_records, "Other records",
              "Some functions or threads may lack their names.");
}
