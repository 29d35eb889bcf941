#include "common/base/cleanup.h"
#include "record/core/gate.h"
#include "store/read/result.h"
#include "unit.h"

enum { END_NS = 2000, ROUND_NS = 50 };

struct findings {
    bool sampled[END_NS];
};

static void note(void *context, const struct event *event)
{
    ((struct findings *)context)->sampled[event->time_ns] = true;
}

// Changes and samples come in any order within a round, as they do from several processes.
static void feed(struct gate *gate, uint64_t *seed, bool *expected)
{
    bool paused = gate->options.start_paused, in_trigger = false;
    int64_t begun = 0;
    for (int64_t round_ns = 0; round_ns < END_NS; round_ns += ROUND_NS) {
        for (int64_t time_ns = round_ns + ROUND_NS; time_ns-- > round_ns;)
            gate_put_event(gate, EVENT_SAMPLE, &(struct event){.time_ns = time_ns, .value = 1});
        for (int64_t time_ns = round_ns; time_ns < round_ns + ROUND_NS; time_ns++) {
            uint64_t dice = random_below(seed, 60);
            if (dice < 2)
                gate_change(gate, time_ns, (paused = dice) ? GATE_PAUSE : GATE_RESUME, 0);
            if (dice == 2 && gate->options.has_trigger) {
                begun += in_trigger = !in_trigger;
                gate_change(gate, time_ns, in_trigger ? GATE_TRIGGER_BEGINS : GATE_TRIGGER_ENDS,
                            (uint64_t)begun);
            }
            bool chosen = begun > gate->options.skip &&
                          (!gate->options.count || begun <= gate->options.skip + gate->options.count);
            expected[time_ns] = !paused && (!gate->options.has_trigger || (in_trigger && chosen));
        }
        gate_settle(gate, round_ns);
    }
    gate_flush(gate);
}

TEST(exactly_the_samples_of_the_open_times_are_stored)
{
    for (uint64_t seed = 0; seed < 60000;) {
        char path[] = "/tmp/plait-gate-XXXXXX";
        struct error err;
        struct store_writer *writer = NULL;
        close(mkstemp(path));
        assert_true(database_create(path, &err) && store_writer_open(path, 0, &writer, &err));
        store_put(writer, STORE_META, STORE_TEXT("elapsed_ns"), STORE_INTEGER(END_NS));
        struct gate_options options = {.start_paused = random_below(&seed, 2),
                                       .has_trigger = random_below(&seed, 2)};
        options.skip = (int64_t)random_below(&seed, 3);
        options.count = (int64_t)random_below(&seed, 4);
        SCOPED(gate_fini) struct gate gate = {0};
        gate_init(&gate, writer, options);
        bool expected[END_NS];
        feed(&gate, &seed, expected);

        struct findings found = {0};
        SCOPED(drop_result) struct result *result = NULL;
        assert_true(store_writer_close(writer, &err) && result_open(path, &result, &err) &&
                    result_scan(result, EVENT_SAMPLE, 0, END_NS, note, &found, &err));
        unlink(path);
        assert_memory_equal(found.sampled, expected, sizeof expected);
        int64_t paused_ns = 0;
        for (size_t i = 0; i < END_NS; i++)
            paused_ns += !expected[i];
        for (size_t i = 0; result && i < result->pauses.count; i++)
            paused_ns -= result->pauses.at[i].end_ns - result->pauses.at[i].start_ns;
        assert_int_equal(paused_ns, 0);
    }
}

RUN_TESTS(cmocka_unit_test(exactly_the_samples_of_the_open_times_are_stored))
