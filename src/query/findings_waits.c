#include "base/text.h"
#include "base/units.h"
#include "query/findings.h"
#include "query/views.h"
#include "query/wait_places.h"

enum { MOST_PLACES = 3, PARTS_OF_THE_RUN = 10 };

static void add_place(const struct selection *selection, const struct table *waits,
                      const struct wait_place *place, struct table *out)
{
    const char *kind = table_text(waits, place->row, "wait_kind"),
               *releaser = table_text(waits, place->row, "released_by");
    const char *time = findings_say(selection, "%s", units_format_time((double)place->wait_ns / 1e9).text),
               *function = table_text(waits, place->row, "function");
    const char *object = table_text(waits, place->row, "object");
    bool for_gil = kind == wait_kind_names[WAIT_GIL];
    findings_add(out, (struct finding){
                          .section = "notes",
                          .title = kind == wait_kind_names[WAIT_SLEEP]
                                       ? findings_say(selection, "%s slept for %s", function, time)
                                       : findings_say(selection, "%s waited %s for %s%s", function, time,
                                                      for_gil ? "the " : "", object),
                          .detail = findings_say(
                              selection, "That was %s wait%s%s%s%s.", units_format_count(place->count).text,
                              text_plural(place->count), *releaser ? ", ended by " : "", releaser,
                              place->unfinished ? ", and it was still waiting at the end" : ""),
                          .next_command = findings_command(selection, for_gil ? "gil" : "waits", NULL, NULL),
                      });
}

bool findings_add_waits(struct selection *selection, struct table *out, struct error *err)
{
    SCOPED(table_fini) struct table waits = {0};
    SCOPED(drop_vec) wait_place_vec places = {0};
    if (!selection->profile->has_waits || selection->query->group_by)
        return true;
    if (!view_waits(selection, &waits, err))
        return false;
    wait_places_find(&waits, &places);
    int64_t least_ns = (selection->totals.to_ns - selection->totals.from_ns) / PARTS_OF_THE_RUN;
    for (size_t i = 0;
         i < MIN(places.count, MOST_PLACES) && !places.at[i].is_idle && places.at[i].wait_ns > least_ns; i++)
        add_place(selection, &waits, &places.at[i], out);
    return true;
}
