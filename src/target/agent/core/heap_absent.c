// Stands in for target/agent/heap in the usual build of the agent (plait's library in the profiled program).
#include "target/agent/core/heap.h"

__attribute__((weak)) void heap_start(void)
{
}

__attribute__((weak)) void heap_restart_in_child(void)
{
}

__attribute__((weak)) void heap_report_before_leaving(void)
{
}

__attribute__((weak)) void heap_report_before_resume(void)
{
}

__attribute__((weak)) void heap_watch_interpreter(void)
{
}

__attribute__((weak)) bool heap_wraps(const char *name)
{
    (void)name;
    return false;
}

__attribute__((weak)) uint32_t heap_count_page_faults(void)
{
    return 0;
}

__attribute__((weak)) void heap_stop(void)
{
}

__attribute__((weak)) void heap_renew_thread(void)
{
}
