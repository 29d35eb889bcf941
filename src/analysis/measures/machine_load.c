#include "analysis/measures/machine_load.h"

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    struct machine_load *load = context;
    if (kind == EVENT_RUNNABLE)
        load->queued_ns += (double)event->value;
    else
        load->cpu_ns += (double)event->value;
}

bool machine_load_measure(struct selection *selection, struct machine_load *out, struct error *err)
{
    *out = (struct machine_load){0};
    return selection_scan_whole(selection, CPU_EVENTS | 1 << EVENT_RUNNABLE, add_event, out, err);
}
