#include "record/stacks/exit_marker.h"

// The location of the outermost frame of a function that shuts the interpreter down; 0 if there is none.
static location_id find_shutdown(const struct native_stack *native)
{
    for (size_t i = native->frames.count; i-- > 0;) {
        const struct native_frame *frame = &native->frames.at[i];
        if (frame->library && idmap_get(&frame->library->shutdown_locations, frame->location))
            return frame->location;
    }
    return 0;
}

void exit_marker_insert(struct catalog *catalog, const struct native_stack *native, id_vec *locations)
{
    location_id shutdown = find_shutdown(native);
    if (!shutdown)
        return;
    for (size_t place = locations->count; place-- > 0;) {
        if (locations->at[place] != shutdown)
            continue;
        size_t outer_count = locations->count - place;
        vec_push(locations, 0);
        memmove(locations->at + place + 1, locations->at + place, outer_count * sizeof *locations->at);
        locations->at[place] = catalog_marker(catalog, MARKER_EXIT);
        return;
    }
}
