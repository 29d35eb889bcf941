#include "store/events/task_wait/task_wait.h"

const struct event_descriptor task_wait_descriptor = {
    .row_type = ROW_EVENT,
    .width = WIDTH_OF(struct task_wait_event),
    .columns =
        {
            COLUMNS_OF_EVENT("wait", ROLE_DURATION),
            {.name = "is_loop_wait", .role = ROLE_AMOUNT, .limit = TASK_WAIT_KIND_COUNT},
            {.name = "samples", .role = ROLE_AMOUNT, .limit = UINT32_MAX},
            {.name = "is_for_work", .role = ROLE_AMOUNT, .limit = 2},
        },
    .sql_table = "task_waits",
};
