#include "store/read/read_ahead.h"

static void *open_it(void *context)
{
    struct read_ahead *ahead = context;
    if (!result_open(ahead->path, &ahead->result, &ahead->failure))
        ahead->result = NULL;
    return NULL;
}

void read_ahead_begin(struct read_ahead *ahead, const char *path)
{
    ahead->path = path;
    ahead->has_thread = pthread_create(&ahead->thread, NULL, open_it, ahead) == 0;
    if (!ahead->has_thread)
        open_it(ahead);
}

static void wait_for(struct read_ahead *ahead)
{
    if (ahead->has_thread)
        pthread_join(ahead->thread, NULL);
    ahead->has_thread = false;
}

bool read_ahead_take(struct read_ahead *ahead, struct result **out, struct error *err)
{
    wait_for(ahead);
    *out = MOVE(ahead->result);
    return *out || error_set(err, "%s", ahead->failure.message);
}

void read_ahead_fini(struct read_ahead *ahead)
{
    wait_for(ahead);
    drop_result(&ahead->result);
}
