#include "record/session/host_clock.h"

#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/timex.h>

#include "common/base/hash.h"

static void put_number(struct store_writer *writer, const char *key, int64_t value)
{
    store_put(writer, STORE_META, STORE_TEXT(key), STORE_INTEGER(value));
}

void host_clock_describe(struct store_writer *writer, int64_t start_ns)
{
    put_number(writer, "start_unix_ns", clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - start_ns));
    put_number(writer, "clock_start_ns", start_ns);
    put_number(writer, "host_cpus", sysconf(_SC_NPROCESSORS_ONLN));

    SCOPED(drop_vec) buffer identity = {0};
    if (buffer_add_file(&identity, "/proc/sys/kernel/random/boot_id", 64) && identity.count) {
        if (!buffer_add_file(&identity, "/proc/self/timens_offsets", 256)) // a container may shift its clocks
            buffer_add_text(&identity, "");
        char text[17];
        snprintf(text, sizeof text, "%016" PRIx64, hash_bytes(0, identity.at, identity.count));
        store_put(writer, STORE_META, STORE_TEXT("clock"), STORE_TEXT(text));
    }
    // A seccomp filter may kill a process for this call, as systemd's ProtectClock does.
    struct timex state = {0};
    int status = prctl(PR_GET_SECCOMP) == 0 ? adjtimex(&state) : -1;
    if (status >= 0 && status != TIME_ERROR)
        put_number(writer, "utc_error_ns", MAX(state.maxerror, 1) * MICROSECOND);
}
