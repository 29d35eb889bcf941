#include "target/agent/core/mappings.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

#include "common/base/system_call.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/libc.h"
#include "target/agent/core/pages.h"
#include "target/agent/core/unread_code.h"

enum { ROOM = 2 << 20, PIECE = 16 << 10, MOST_TRIES = 8 };

atomic_int mappings_unloads_under_way;
_Atomic uint32_t mappings_unloads;
static atomic_bool sampled; // since the mappings were last sent

// Moves the complete, executable lines of text[kept, *end) down to `kept`, and what is left of an
// incomplete one after them. Returns the new `kept`.
static size_t keep_executable_lines(char *text, size_t kept, size_t *end)
{
    char *line = text + kept, *newline;
    for (; (newline = memchr(line, '\n', (size_t)(text + *end - line))) != NULL; line = newline + 1) {
        size_t length = (size_t)(newline + 1 - line);
        const char *permissions = memchr(line, ' ', length);
        if (permissions && permissions + 3 < newline && permissions[3] == 'x') {
            memmove(text + kept, line, length);
            kept += length;
        }
    }
    size_t rest = (size_t)(text + *end - line);
    memmove(text + kept, line, rest);
    *end = kept + rest;
    return kept;
}

// Returns the size of the executable lines; 0 if they cannot be read.
static size_t read_mappings(char *text)
{
    int fd = (int)SYSTEM_CALL(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    size_t kept = 0, end = 0;
    for (long size; end + PIECE <= ROOM && (size = SYSTEM_CALL(SYS_read, fd, text + end, PIECE)) > 0;) {
        end += (size_t)size;
        kept = keep_executable_lines(text, kept, &end);
    }
    SYSTEM_CALL(SYS_close, fd);
    return kept;
}

// Another thread may have unloaded a library since `text` was read, and told the recorder already. Sending
// `text` would then bring that library back. So the count of unloads is checked after the record's place in
// the ring buffer is fixed. Fails if `text` was out of date.
static bool send_unless_outdated(const char *text, size_t size, uint32_t unloads_before)
{
    struct ring_record record;
    if (!size || !channel_is_open() || !channel_reserve(WIRE_MAPPINGS, size, &record))
        return true;
    bool is_current = mappings_unloads == unloads_before;
    if (is_current)
        memcpy(record.payload, text, size);
    else
        record.kind = WIRE_UNLOADED;
    channel_commit(&record);
    return is_current;
}

static void send_mappings(bool may_wait)
{
    char *text = pages_map(ROOM, -1);
    if (!text)
        return;
    size_t size = 0;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        uint32_t unloads_before = mappings_unloads;
        size = read_mappings(text);
        if (send_unless_outdated(text, size, unloads_before))
            break;
    }
    if (may_wait)
        unread_code_wait(text, size);
    pages_unmap(text, ROOM);
}

void mappings_before_sample(void)
{
    // A thread in dlclose has not yet reported the unload, and another library may already have the same
    // address.
    if (mappings_are_changing())
        send_mappings(false);
    if (!atomic_load_explicit(&sampled, memory_order_relaxed))
        sampled = true;
}

static void send_if_sampled(bool may_wait)
{
    // The flag is cleared only afterwards, so that a second thread does not go on to unload meanwhile.
    if (sampled) {
        send_mappings(may_wait);
        sampled = false;
    }
}

void mappings_send_before_leaving(void)
{
    send_if_sampled(true);
}

void mappings_forget_sent(void)
{
    sampled = false;
}

struct loader_counts {
    unsigned long long loads, unloads;
};

static int note_counts(struct dl_phdr_info *first_object, size_t size, void *out)
{
    (void)size;
    *(struct loader_counts *)out = (struct loader_counts){first_object->dlpi_adds, first_object->dlpi_subs};
    return 1;
}

// Unlike dlopen, dlclose does not depend on who calls it.
WRAPPER int dlclose(void *handle)
{
    static _Atomic unsigned long long changes_when_sent;
    const struct libc *next = libc();
    if (!channel_is_open() || !agent_owns_process())
        return next->dlclose(handle);

    int target_errno = errno;
    struct loader_counts before = {0}, after = {0};
    dl_iterate_phdr(note_counts, &before);
    mappings_unloads_under_way++;
    // Most calls only lower a reference count, and a program may make them all the time.
    if (sampled && changes_when_sent != before.loads + before.unloads) {
        send_if_sampled(false); // the program runs on, and must not be held up
        changes_when_sent = before.loads + before.unloads;
    }
    errno = target_errno;
    int result = next->dlclose(handle);
    dl_iterate_phdr(note_counts, &after);
    if (after.unloads != before.unloads) {
        mappings_unloads++; // before the record, as send_unless_outdated expects
        channel_send(WIRE_UNLOADED, "", 0);
        changes_when_sent = 0; // that record voids any that another thread has sent just now
    }
    mappings_unloads_under_way--;
    return result;
}
