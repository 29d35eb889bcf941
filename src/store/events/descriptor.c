#include "store/events/descriptor.h"

#define EVENT_KIND(name, number, descriptor) extern const struct event_descriptor descriptor;
#include "store/events/kinds.inc"
#undef EVENT_KIND

const struct event_descriptor *const event_descriptors[EVENT_KIND_END] = {
#define EVENT_KIND(name, number, descriptor) [name] = &(descriptor),
#include "store/events/kinds.inc"
#undef EVENT_KIND
};

bool event_has_role(enum event_kind kind, enum column_role role)
{
    const struct event_descriptor *descriptor = event_descriptor(kind);
    for (size_t column = 0; column < descriptor->width; column++)
        if (descriptor->columns[column].role == role)
            return true;
    return false;
}
