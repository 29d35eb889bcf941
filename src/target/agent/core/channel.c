#include "target/agent/core/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/system_call.h"
#include "common/preload/rank.h"
#include "common/wire/handover.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/pages.h"
#include "target/agent/ranges/definitions.h"

#define LONGEST_SILENCE_NS (60 * SECOND) // of a recorder that cannot be seen from here
#define ROOM_TIMEOUT_NS SECOND
#define READING_TIMEOUT_NS (5 * SECOND)
enum { SMALLEST_RING = 64 << 10 };

static struct wire_shared *shared;
static struct ring ring;
static pid_t recorder_pid; // 0 if it is outside our pid namespace

static char command[2 * PATH_MAX];
static size_t command_size;
static int32_t rank, rank_source; // the process's rank in a parallel job, and where that was found
static _Atomic uint64_t given_up_at = UINT64_MAX; // the ring's tail, when a wait for room last failed

// Calls that can block are made as system calls: libc's are cancellation points, and fork is not.
static void close_fd(int fd)
{
    SYSTEM_CALL(SYS_close, fd);
}

static void remember_command(void)
{
    if (SYSTEM_CALL(SYS_getcwd, command, PATH_MAX) < 0)
        command[0] = '\0';
    command_size = strlen(command) + 1;
    int fd = (int)SYSTEM_CALL(SYS_openat, AT_FDCWD, "/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        long size = SYSTEM_CALL(SYS_read, fd, command + command_size, sizeof command - command_size);
        command_size += (size_t)MAX(size, 0);
        close_fd(fd);
    }
    struct launch_place place = launch_find_place(environ, getppid());
    rank = place.rank;
    rank_source = place.source;
}

// Growing a memfd past RLIMIT_FSIZE raises SIGXFSZ, and RLIMIT_AS is meant for the program.
static uint64_t choose_capacity(void)
{
    struct rlimit file_size, address_space;
    if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || getrlimit(RLIMIT_AS, &address_space) != 0)
        return 0;
    uint64_t capacity = WIRE_RING_CAPACITY;
    while (capacity >= SMALLEST_RING &&
           (wire_memory_size(capacity) > file_size.rlim_cur || capacity > address_space.rlim_cur / 64))
        capacity /= 2;
    return capacity >= SMALLEST_RING ? capacity : 0;
}

static bool is_the_recorder(int connection)
{
    // A user namespace shows the recorder's user under another number, and a pid namespace hides
    // its pid: either match will do.
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    recorder_pid = peer.pid;
    return (uint64_t)peer.pid == agent.setting.recorder_pid || peer.uid == agent.setting.recorder_uid ||
           peer.uid == geteuid() || (agent.is_injected_mid_run && !peer.pid);
}

static bool connect_to_recorder(int connection)
{
    struct sockaddr_un address;
    socklen_t length = launch_socket_address(&agent.setting, &address);
    if (SYSTEM_CALL(SYS_connect, connection, &address, length) == 0)
        return true;
    length = launch_socket_file(&agent.setting, &address);
    return SYSTEM_CALL(SYS_connect, connection, &address, length) == 0;
}

static bool hand_over(struct wire_hello *hello, int memory_fd)
{
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connection < 0)
        return false;
    bool sent = connect_to_recorder(connection) && is_the_recorder(connection) &&
                handover_send(connection, hello, memory_fd);
    close_fd(connection);
    return sent;
}

// Maps the new memory over that of an earlier recording, since threads may still point into the old. The wait
// slots are copied, because some threads are still blocked in the calls that those describe.
static unsigned char *replace_memory(unsigned char *memory, uint64_t size)
{
    struct ring fresh = {.data = memory + WIRE_RING_OFFSET, .capacity = ring.capacity};
    memcpy(wire_slot_at(&fresh, 0), wire_slot_at(&ring, 0),
           MIN(shared->slots_used, wire_slot_count(ring.capacity)) * sizeof(struct wire_wait_slot));
    if (SYSTEM_CALL(SYS_mremap, memory, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, shared) == (long)shared)
        return (unsigned char *)shared;
    pages_unmap(memory, size);
    return NULL;
}

bool channel_open(pid_t forked_from)
{
    if (!forked_from)
        remember_command();
    uint64_t most = choose_capacity();
    uint64_t capacity = shared ? ring.capacity : most; // an earlier ring is replaced by one of its size
    uint64_t size = wire_memory_size(capacity);
    int fd = capacity && capacity <= most ? handover_make_memory(size) : -1;
    if (fd < 0)
        return false;
    bool is_injected = agent.is_injected_mid_run && !forked_from, is_open = false;
    unsigned char *memory = pages_map(size, fd);
    if (memory && shared)
        memory = replace_memory(memory, size);
    if (memory) {
        madvise(memory, size, MADV_DONTDUMP);
        struct wire_hello hello = {
            .token = agent.setting.token,
            .time_ns = clock_now_ns(),
            .cpu_before_ns = is_injected ? clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) : 0,
            .ring_capacity = capacity,
            .version = WIRE_VERSION,
            .pid = agent.pid,
            .parent_pid = getppid(),
            .rank = rank,
            .rank_source = rank_source,
            .forked_from = forked_from,
            .is_injected = is_injected,
        };
        ring = (struct ring){.control = &((struct wire_shared *)memory)->ring,
                             .data = memory + WIRE_RING_OFFSET,
                             .capacity = capacity};
        given_up_at = UINT64_MAX;
        shared = (struct wire_shared *)memory;
        shared->heartbeat_ns = hello.time_ns;
        channel_send(WIRE_COMMAND, command, command_size);
        is_open = hand_over(&hello, fd);
        shared->off = shared->off || !is_open;
        if (!is_open && !is_injected)
            channel_forget();
    }
    close_fd(fd);
    return is_open;
}

void channel_forget(void)
{
    struct wire_shared *old = shared;
    shared = NULL;
    given_up_at = UINT64_MAX;
    if (old)
        pages_unmap(old, wire_memory_size(ring.capacity));
}

bool channel_is_open(void)
{
    return shared && !atomic_load_explicit(&shared->off, memory_order_relaxed);
}

static bool is_recorder_gone(int64_t silence_ns)
{
    if (recorder_pid)
        return kill(recorder_pid, 0) != 0 && errno == ESRCH;
    return agent.is_injected_mid_run && silence_ns > LONGEST_SILENCE_NS;
}

bool channel_has_live_recorder(int64_t now_ns)
{
    // A silent recorder may only be stopped, as after Ctrl-Z.
    int64_t silence_ns = channel_is_open() ? now_ns - shared->heartbeat_ns : 0;
    if (silence_ns > SECOND && is_recorder_gone(silence_ns))
        shared->off = true;
    return channel_is_open();
}

struct wire_shared *channel_shared(void)
{
    return shared;
}

bool channel_reserve(enum wire_kind kind, size_t size, struct ring_record *out)
{
    if (ring_reserve(&ring, kind, size, out))
        return true;
    atomic_fetch_add(kind == WIRE_SAMPLE ? &shared->lost_samples : &shared->lost_records, 1);
    return false;
}

static bool holds_more_than(uint64_t bytes, uint64_t *tail)
{
    *tail = shared->ring.tail;
    return shared->ring.head - *tail > bytes;
}

// Waits until the ring holds no more than `bytes`, or the recorder has read up to `position`. Fails if the
// recorder is gone, or has made no progress for `timeout_ns`. Adds the time that it took to `*total_ns`.
static bool wait_for_recorder(uint64_t bytes, uint64_t position, int64_t timeout_ns,
                              _Atomic int64_t *total_ns)
{
    const struct timespec nap = clock_timespec(200 * MICROSECOND);
    int64_t now_ns = clock_now_ns(), waited_ns = 0;
    for (uint64_t tail, last_tail = shared->ring.tail; holds_more_than(bytes, &tail) && tail < position;
         last_tail = tail) {
        waited_ns = tail == last_tail ? waited_ns : 0;
        if (waited_ns > timeout_ns)
            given_up_at = tail;
        if (tail == given_up_at || !channel_has_live_recorder(now_ns))
            return false;
        SYSTEM_CALL(SYS_nanosleep, &nap, NULL);
        // A nap that takes very long was a stop of the whole job, as by Ctrl-Z.
        int64_t before_ns = now_ns;
        now_ns = clock_now_ns();
        int64_t took_ns = MIN(now_ns - before_ns, 50 * MILLISECOND);
        *total_ns += took_ns;
        waited_ns += took_ns;
    }
    return true;
}

bool channel_wait_for_room(void)
{
    uint64_t tail;
    if (!channel_is_open() || !holds_more_than(ring.capacity / 2, &tail))
        return channel_is_open();
    int target_errno = errno;
    bool has_room = wait_for_recorder(ring.capacity / 2, UINT64_MAX, ROOM_TIMEOUT_NS, &shared->stalled_ns);
    errno = target_errno;
    return has_room;
}

bool channel_reserve_blocking(enum wire_kind kind, size_t size, struct ring_record *out)
{
    return channel_wait_for_room() && ring_reserve(&ring, kind, size, out);
}

bool channel_send_blocking(enum wire_kind kind, const void *header, size_t header_size, const void *rest,
                           size_t rest_size)
{
    struct ring_record record;
    // A record that defines a name is also saved, to be sent again to a later recording.
    definitions_keep(kind, header, header_size, rest, rest_size);
    if (!channel_reserve_blocking(kind, header_size + rest_size, &record))
        return false;
    memcpy(record.payload, header, header_size);
    if (rest_size)
        memcpy((char *)record.payload + header_size, rest, rest_size);
    channel_commit(&record);
    return true;
}

// A SIGCHLD ends the recorder's sleep between two rounds, and has no other effect on it.
static void wake_recorder(void)
{
    bool is_surely_alive = clock_now_ns() - shared->heartbeat_ns < SECOND; // else its pid may be another's
    if (recorder_pid && is_surely_alive)
        SYSTEM_CALL(SYS_kill, recorder_pid, SIGCHLD);
}

void channel_wait_until_read(bool (*matters)(const struct ring_record *record, const void *context),
                             const void *context)
{
    if (!channel_is_open())
        return;
    struct ring unread = ring;
    unread.position = shared->ring.tail;
    uint64_t head = shared->ring.head, needed = 0;
    struct ring_record record;
    for (uint64_t position = unread.position; position < head && ring_peek(&unread, &position, &record);)
        if (matters(&record, context))
            needed = position;
    if (!needed)
        return;
    wake_recorder();
    _Atomic int64_t waited_ns = 0; // not counted as a stall, since it distorts no measured time
    wait_for_recorder(0, needed, READING_TIMEOUT_NS, &waited_ns);
}

void channel_count_warning(enum wire_oddity oddity)
{
    if (shared)
        shared->oddities[oddity]++;
}

struct wire_wait_slot *channel_wait_slot(uint32_t index)
{
    if (index >= wire_slot_count(ring.capacity))
        return NULL;
    for (uint32_t used = shared->slots_used;
         used <= index && !atomic_compare_exchange_weak(&shared->slots_used, &used, index + 1);) {
    }
    return wire_slot_at(&ring, index);
}

struct wire_rules channel_rules(void)
{
    return wire_rules_of(&ring);
}

uint32_t channel_take_block(struct wire_block **out)
{
    // Takes the lowest free block, so that few pages are ever touched.
    for (uint32_t index = 0; index < wire_block_count(ring.capacity);) {
        _Atomic uint64_t *word = &shared->blocks_taken[index / 64];
        uint64_t free = ~*word >> index % 64;
        index += free ? (uint32_t)__builtin_ctzll(free) : 64 - index % 64;
        uint64_t bit = UINT64_C(1) << index % 64;
        if (free && index < wire_block_count(ring.capacity) && !(atomic_fetch_or(word, bit) & bit)) {
            *out = wire_block_at(&ring, index + 1);
            return index + 1;
        }
    }
    return WIRE_NO_BLOCK;
}

void channel_wait_for_blocks(void)
{
    int target_errno = errno;
    uint64_t tail = shared->ring.tail;
    wait_for_recorder(0, tail + (shared->ring.head - tail) / 8 + 1, ROOM_TIMEOUT_NS, &shared->stalled_ns);
    errno = target_errno;
}

void channel_return_block(uint32_t number)
{
    shared->blocks_taken[(number - 1) / 64] &= ~(UINT64_C(1) << (number - 1) % 64);
}

void channel_commit(const struct ring_record *record)
{
    ring_commit(&ring, record);
}

bool channel_send(enum wire_kind kind, const void *payload, size_t size)
{
    struct ring_record record;
    if (!channel_is_open() || !channel_reserve(kind, size, &record))
        return false;
    memcpy(record.payload, payload, size);
    channel_commit(&record);
    return true;
}
