// Makes the agent (plait's library in the profiled program) a "collector" for Intel's ITT API, which is ITT's
// word for the tool that receives a program's annotations. Each library that uses ITT (a "client") loads the
// collector, and lets it fill in a table of functions.
#include <string.h>

#include "common/base/numbers.h"
#include "common/base/text.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/itt/types.h"
#include "target/agent/ranges/collector.h"
#include "target/agent/ranges/labels.h"
#include "target/agent/ranges/range_stream.h"

enum { SCOPE_OF_HOST = 1, GROUPS_OF_TBB = 0x1414 };

static __thread const struct itt_client *newest_client;

static void pause_scope(int scope)
{
    if (scope & SCOPE_OF_HOST)
        collector_steer(WIRE_REQUEST_PAUSE);
}

static void resume_scope(int scope)
{
    if (scope & SCOPE_OF_HOST)
        collector_steer(WIRE_REQUEST_RESUME);
}

static void pause_all(void)
{
    pause_scope(SCOPE_OF_HOST);
}

static void resume_all(void)
{
    resume_scope(SCOPE_OF_HOST);
}

static void detach(void)
{
    collector_steer(WIRE_REQUEST_STOP);
}

static void name_thread(const char *name)
{
    if (name && range_stream_tid())
        labels_name_thread((uint32_t)range_stream_tid(), name);
}

// Counts a call that plait does not record, for a warning.
static void leave_out(void)
{
    channel_count_warning(WIRE_ITT_LEFT_OUT);
}

static void fill_slots(const struct itt_client *client, int groups);

// OpenMP's first call is this one. With a collector it would go on to report each region, barrier and lock.
static int create_mark(const char *name)
{
    if (newest_client && name && text_starts_with(name, "OMP RTL Version"))
        fill_slots(newest_client, 0);
    return 0;
}

static const struct itt_function own_functions[] = {
    {"mark_create", create_mark},
    {"pause", pause_all},
    {"resume", resume_all},
    {"pause_scoped", pause_scope},
    {"resume_scoped", resume_scope},
    {"detach", detach},
    {"thread_set_name", name_thread},
    // These are timed by a clock of the program's own, or have no place in a result.
    {"task_begin_ex", leave_out},
    {"task_begin_fn_ex", leave_out},
    {"task_begin_overlapped_ex", leave_out},
    {"marker_ex", leave_out},
    {"counter_set_value_ex", leave_out},
    {"histogram_submit", leave_out},
    {"heap_allocate_end", leave_out},
    {0},
};

static void *find_function(const char *name)
{
    static const char prefix[] = "__itt_";
    static const struct itt_function *const lists[] = {own_functions, itt_task_functions, itt_value_functions,
                                                       itt_sync_functions, itt_module_functions};
    for (size_t i = 0; i < COUNT_OF(lists) && strncmp(name, prefix, strlen(prefix)) == 0; i++)
        for (const struct itt_function *ours = lists[i]; ours->name; ours++)
            if (strcmp(name + strlen(prefix), ours->name) == 0)
                return ours->function;
    return NULL;
}

static void fill_slots(const struct itt_client *client, int groups)
{
    for (const struct itt_slot *slot = client->slots; slot->name; slot++) {
        void *ours = agent.started && slot->group & groups ? find_function(slot->name) : NULL;
        *slot->function = ours ? ours : slot->without_collector;
    }
}

// ITT's entry point. `groups` are the parts of the API that the client asks for. TBB gets no functions, since
// its reports would cost too much, and inside another library it can be recognised only by its groups.
EXPORTED void itt_serve(const struct itt_client *client, int groups) __asm__("__itt_api_init");
EXPORTED void itt_serve(const struct itt_client *client, int groups)
{
    newest_client = client;
    fill_slots(client, groups == GROUPS_OF_TBB ? 0 : groups);
}
