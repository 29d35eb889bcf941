#include "analysis/views/views.h"

#define LIST_VIEW(view) &(view),
const struct view *const views[] = {EACH_VIEW(LIST_VIEW)};
const size_t view_count = COUNT_OF(views);

const struct view *view_find(const char *name, struct error *err)
{
    const char *names[COUNT_OF(views)];
    for (size_t i = 0; i < view_count; i++)
        names[i] = views[i]->name;
    size_t index;
    return choice_find(CHOICES(names, view_count), "view", name, &index, err) ? views[index] : NULL;
}
