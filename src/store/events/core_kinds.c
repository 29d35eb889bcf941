// Describes the columns of each kind of event whose struct is in store/file/model.h, which says what they
// mean. No descriptor here names an SQL table: analysis/sql/tables.c computes `samples`, `waits`,
// `allocations` and `ranges`, since each needs more than single rows.
#include "store/file/model.h"

const struct event_descriptor plain_descriptor = {
    .row_type = ROW_EVENT,
    .width = WIDTH_OF(struct event),
    .columns = {COLUMNS_OF_EVENT("value", ROLE_AMOUNT)},
};

// A gauge is a size, such as the resident memory. Its value holds until the next event of its kind.
const struct event_descriptor gauge_descriptor = {
    .row_type = ROW_EVENT,
    .width = WIDTH_OF(struct event),
    .columns = {COLUMNS_OF_EVENT("bytes", ROLE_AMOUNT)},
    .carry_over = CARRY_LAST_ROW,
};

const struct event_descriptor wait_descriptor = {
    .row_type = ROW_EVENT,
    .width = WIDTH_OF(struct wait_event),
    .columns =
        {
            COLUMNS_OF_EVENT("wait", ROLE_DURATION),
            {.name = "kind", .role = ROLE_AMOUNT, .limit = WAIT_KIND_COUNT},
            {.name = "object", .role = ROLE_OBJECT},
            {.name = "count", .role = ROLE_AMOUNT, .limit = UINT32_MAX},
            {.name = "whole", .role = ROLE_DURATION},
            {.name = "releaser", .role = ROLE_THREAD},
            {.name = "release_stack", .role = ROLE_STACK},
            {.name = "flags", .role = ROLE_NUMBER},
            {.name = "spinning", .role = ROLE_AMOUNT, .limit = WAIT_PARTS + 1},
        },
};

const struct event_descriptor heap_descriptor = {
    .row_type = ROW_HEAP,
    .width = WIDTH_OF(struct heap_event),
    .columns =
        {
            COLUMNS_OF_EVENT("allocated", ROLE_AMOUNT),
            {.name = "count", .role = ROLE_AMOUNT},
            {.name = "freed", .role = ROLE_AMOUNT},
            {.name = "allocated_spread", .role = ROLE_AMOUNT},
            {.name = "freed_spread", .role = ROLE_AMOUNT},
            {.name = "age", .role = ROLE_DURATION},
        },
    .carry_over = CARRY_LIVE_BYTES,
};

// clang-format off
#define COLUMNS_OF_RANGE \
    {.name = "time", .role = ROLE_TIME}, \
    {.name = "duration", .role = ROLE_DURATION}, \
    {.name = "thread", .role = ROLE_THREAD}, \
    {.name = "label", .role = ROLE_LABEL}, \
    {.name = "style", .role = ROLE_AMOUNT, .limit = RANGE_STYLE_COUNT}, \
    {.name = "depth", .role = ROLE_NUMBER}, \
    {.name = "nested", .role = ROLE_DURATION}, \
    {.name = "task", .role = ROLE_TASK}, \
    {.name = "within", .role = ROLE_TASK}, \
    {.name = "unfinished", .role = ROLE_NUMBER}, \
    {.name = "payload_type", .role = ROLE_PAYLOAD_TYPE}, \
    {.name = "payload", .role = ROLE_PAYLOAD}
// clang-format on

const struct event_descriptor range_descriptor = {
    .row_type = ROW_RANGE,
    .width = WIDTH_OF(struct range_event),
    .columns = {COLUMNS_OF_RANGE},
};

const struct event_descriptor counter_descriptor = {
    .row_type = ROW_RANGE,
    .width = WIDTH_OF(struct range_event),
    .columns = {COLUMNS_OF_RANGE},
    .carry_over = CARRY_LAST_ROW,
};
