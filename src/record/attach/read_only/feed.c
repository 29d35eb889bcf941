#include "record/attach/read_only/feed.h"

#include <sys/mman.h>

#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "common/preload/rank.h"
#include "common/wire/code_record.h"
#include "common/wire/handover.h"

enum { MOST_CODES = 1 << 20, LONGEST_COMMAND = 8192 };

// Finds the process's rank in a distributed job, from its environment.
static void read_rank(int proc_fd, struct wire_hello *hello)
{
    SCOPED(drop_vec) buffer text = {0};
    SCOPED(drop_vec) text_vec environment = {0};
    proc_read_whole(proc_fd, "environ", &text);
    for (const char *entry = text.at; entry < text.at + text.count; entry += strlen(entry) + 1)
        vec_push(&environment, entry);
    vec_push(&environment, NULL);
    struct launch_place place = launch_find_place((char **)environment.at, hello->parent_pid);
    hello->rank = place.rank;
    hello->rank_source = place.source;
}

bool feed_open(struct feed *feed, const struct launch_setting *setting, struct wire_hello hello, int proc_fd)
{
    uint64_t size = wire_memory_size(WIRE_RING_CAPACITY);
    SCOPED(drop_fd) int memory_fd = handover_make_memory(size);
    unsigned char *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, memory_fd, 0);
    if (memory == MAP_FAILED)
        return false;
    *feed = (struct feed){.shared = (struct wire_shared *)memory};
    feed->ring = (struct ring){
        .control = &feed->shared->ring, .data = memory + WIRE_RING_OFFSET, .capacity = WIRE_RING_CAPACITY};

    SCOPED(drop_memory) char *folder = proc_read_link(proc_fd, "cwd");
    SCOPED(drop_vec) buffer command = {0};
    proc_read_whole(proc_fd, "cmdline", &command);
    while (command.count > 1 && !command.at[command.count - 1] && !command.at[command.count - 2])
        command.count--; // setproctitle pads it
    feed_send_parts(
        feed, WIRE_COMMAND,
        (struct feed_part[]){{folder, strlen(folder) + 1}, {command.at, MIN(command.count, LONGEST_COMMAND)}},
        2);

    hello.token = setting->token;
    hello.ring_capacity = WIRE_RING_CAPACITY;
    hello.version = WIRE_VERSION;
    read_rank(proc_fd, &hello);
    struct sockaddr_un address;
    socklen_t length = launch_socket_address(setting, &address);
    SCOPED(drop_fd) int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connect(connection, (struct sockaddr *)&address, length) == 0 &&
        handover_send(connection, &hello, memory_fd))
        return true;
    feed_close(feed);
    return false;
}

void feed_close(struct feed *feed)
{
    if (feed->shared)
        munmap(MOVE(feed->shared), wire_memory_size(feed->ring.capacity));
    idmap_fini(&feed->sent_codes);
}

static bool reserve(struct feed *feed, enum wire_kind kind, size_t size, struct ring_record *out)
{
    if (ring_reserve(&feed->ring, kind, size, out))
        return true;
    atomic_fetch_add(kind == WIRE_SAMPLE ? &feed->shared->lost_samples : &feed->shared->lost_records, 1);
    return false;
}

bool feed_send_parts(struct feed *feed, enum wire_kind kind, const struct feed_part *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    struct ring_record record;
    if (!reserve(feed, kind, size, &record))
        return false;
    char *next = record.payload;
    for (size_t i = 0; i < count; i++)
        next = parts[i].size ? mempcpy(next, parts[i].bytes, parts[i].size) : next;
    ring_commit(&feed->ring, &record);
    return true;
}

bool feed_send(struct feed *feed, enum wire_kind kind, const void *bytes, size_t size)
{
    return feed_send_parts(feed, kind, &(struct feed_part){bytes, size}, 1);
}

uint64_t feed_identify(struct feed *feed, const struct cpython_walk *walk, const struct cpython_code *code)
{
    uint64_t identity = cpython_code_identity(walk->runtime, walk->memory, CPYTHON_OWN, code);
    uint64_t refinement_key = code_record_refinement_key(identity);
    bool is_refined = idmap_get(&feed->sent_codes, refinement_key) != 0;
    if (is_refined)
        identity = cpython_refine_identity(walk->runtime, walk->memory, code, identity);
    if (!identity || idmap_get(&feed->sent_codes, identity))
        return identity;
    struct code_record described;
    struct ring_record record;
    size_t size = code_record_measure(walk, code, identity, NULL, &described);
    if (!size)
        return 0;
    if (!is_refined && code_record_refine(walk, &described))
        idmap_put(&feed->sent_codes, refinement_key, 1);
    identity = described.header.identity;
    if (!reserve(feed, WIRE_CODE, size, &record))
        return identity;
    bool whole = code_record_write(walk, &described, record.payload);
    ring_commit(&feed->ring, &record);
    if (feed->sent_codes.count >= MOST_CODES)
        idmap_fini(&feed->sent_codes);
    // A running thread may have left the frame by which a generated method's class is found.
    if (whole && !described.parts.found.lacks_class)
        idmap_put(&feed->sent_codes, identity, 1);
    return whole ? identity : 0;
}

struct wire_wait_slot *feed_slot(struct feed *feed, uint32_t index)
{
    if (index >= wire_slot_count(feed->ring.capacity))
        return NULL;
    feed->shared->slots_used = MAX(feed->shared->slots_used, index + 1);
    return wire_slot_at(&feed->ring, index);
}
