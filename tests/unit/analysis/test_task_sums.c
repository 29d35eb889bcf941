// The suspended time of very many tasks, which no test could wait for.
#include <fcntl.h>

#include "analysis/engine/selection.h"
#include "store/events/task_wait/task_wait.h"
#include "store/file/scratch.h"
#include "store/write/writer.h"
#include "unit.h"

// There is one event in each second.
enum { EVENTS = 1000 };
#define YEAR_NS (SECOND * 3600 * 24 * 365)

static void write_result(char **path)
{
    struct error err = {0};
    struct store_writer *writer = NULL;
    assert_true(scratch_make(path, &err));
    SCOPED(drop_fd) int fd = open(*path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_true(fd >= 0 && database_create(*path, &err) && store_writer_open(*path, 0, &writer, &err));

    const struct store_value one = STORE_INTEGER(1), zero = STORE_INTEGER(0), name = STORE_TEXT("name");
    store_put(writer, STORE_META, STORE_TEXT("elapsed_ns"), STORE_INTEGER(EVENTS * SECOND));
    store_put(writer, STORE_META, STORE_TEXT("has_waits"), one);
    store_put(writer, STORE_META, STORE_TEXT("complete"), one);
    store_put(writer, STORE_PROCESSES, one, one, zero, zero, name, name, name, zero, name, zero, one, zero,
              zero);
    store_put(writer, STORE_THREADS, one, one, one, name, zero, one);
    store_put(writer, STORE_FUNCTIONS, one, name, name, zero, zero, zero, zero, name);
    store_put(writer, STORE_LOCATIONS, one, zero, zero, zero);
    store_put(writer, STORE_FRAMES, one, zero, one, zero, zero);
    stack_id stack = store_intern_node(writer, 0, 1);
    for (int64_t second = 0; second < EVENTS; second++) {
        struct task_wait_event wait = {
            .event = {.time_ns = second * SECOND, .thread = 1, .stack = stack, .value = YEAR_NS},
            .samples = 1};
        store_put_events(writer, EVENT_TASK_WAIT, &wait, 1);
    }
    assert_true(store_writer_close(writer, &err));
}

// Returns -1 on failure.
static int64_t sum_in_span(struct result *result, const char *time_span, struct error *err)
{
    struct query query = {.metric = METRIC_WAIT, .time_span = time_span};
    SCOPED(selection_fini) struct selection selection = {0};
    return selection_init(&selection, result, &query, err) ? selection.totals.value : -1;
}

TEST(a_sum_is_right_or_is_refused)
{
    struct error err = {0};
    SCOPED(drop_scratch) char *path = NULL;
    SCOPED(drop_result) struct result *result = NULL;
    write_result(&path);
    assert_true(result_open(path, &result, &err));

    assert_int_equal(sum_in_span(result, ":146", &err), 146 * YEAR_NS);
    assert_int_equal(sum_in_span(result, NULL, &err), -1);
    assert_non_null(strstr(err.message, "--time"));
}

RUN_TESTS(cmocka_unit_test(a_sum_is_right_or_is_refused))
