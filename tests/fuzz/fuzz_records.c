// A program can scribble on its ring. Whatever is in it, the recorder lives on and its result opens.
#include <fcntl.h>
#include <sys/mman.h>

#include "fuzz.h"
#include "record/session/drain.h"
#include "record/session/session.h"
#include "store/read/result.h"

enum { INPUTS_TO_A_RESULT = 200, KINDS = 40, MOST_WORDS = 48, OTHER_PID = 7 };

static struct session session;

// Its ids are of another namespace, so none of them is taken for a real thread's.
static struct process *start_process(void)
{
    struct wire_hello hello = {.time_ns = clock_now_ns(), .ring_capacity = 1 << 20, .pid = OTHER_PID};
    SCOPED(drop_fd) int fd = memfd_create("ring", MFD_ALLOW_SEALING);
    if (ftruncate(fd, (off_t)wire_memory_size(hello.ring_capacity)) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK))
        abort();
    return process_new(&session.recording, getpid(), &hello, fd, NULL);
}

// Words are small numbers, pairs of them, or times near the present.
static void put_record(struct input *in, const struct ring *ring)
{
    int64_t words[MOST_WORDS] = {0};
    uint32_t kind = (uint32_t)take_below(in, KINDS) + 1;
    size_t size = take_below(in, sizeof words), given = take_below(in, 20);
    for (size_t i = 0; i < given; i++) {
        size_t form = take_below(in, 4);
        uint64_t number = (uint64_t)take_number(in);
        words[i] = (int64_t)(form == 0   ? (uint64_t)session.recording.start_ns + number * MILLISECOND
                             : form == 1 ? (uint32_t)number | (uint64_t)take_number(in) << 32
                                         : number);
    }
    struct ring_record record;
    if (ring_reserve(ring, kind, size, &record)) {
        memcpy(record.payload, words, size);
        ring_commit(ring, &record);
    }
}

static void finish_result(void)
{
    struct error err = {0};
    SCOPED(drop_result) struct result *result = NULL;
    process_tracker_flush(&session.tracker);
    require(session_close(&session, &err) && result_open(session.output.path, &result, &err), &err);
    session_fini(&session);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct record_options options = {.interval_ns = 4 * MILLISECOND,
                                            .memory_interval = 1024,
                                            .records_waits = true,
                                            .force = true,
                                            .no_source = true};
    static size_t count;
    struct input in = {bytes, size};
    struct error err = {0};
    if (count++ % INPUTS_TO_A_RESULT == 0) {
        if (options.output)
            finish_result();
        options.output = own_file("records");
        session_init(&session, &options);
        require(session_prepare(&session, NULL, &err), &err);
        session_start_clock(&session);
        require(session_begin(&session, getpid(), "fuzzed", "/", &err), &err);
    }
    struct process *process = start_process();
    while (in.left)
        put_record(&in, &process->ring);
    drain_process(process, clock_now_ns(), true);
    process_finish(process, false);
    process_free(process);
    return 0;
}
