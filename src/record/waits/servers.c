#include "record/waits/servers.h"

#include "common/base/alloc.h"
#include "common/base/hash.h"
#include "common/base/proc.h"
#include "common/base/text.h"
#include "record/core/process.h"
#include "record/waits/wait_source.h"

// Looking takes time, so a stack that has had no listening socket is looked at more and more seldom.
#define FIRST_PAUSE_NS (50 * MILLISECOND)
#define LONGEST_PAUSE_NS (10 * SECOND)
enum { MOST_STACKS = 1 << 12 };

static struct servers *servers_of(const struct process *process)
{
    return &waits_of_recording(process->recording)->releases.servers;
}

// 0 unless the descriptor is a socket.
static uint64_t socket_of(int proc_fd, int fd)
{
    SCOPED(drop_memory) char *link = alloc_printf("fd/%d", fd);
    SCOPED(drop_memory) char *name = proc_read_link(proc_fd, link);
    return socket_names_inode(name);
}

static uint64_t if_listening(struct process *process, uint64_t inode)
{
    return inode && socket_names_is_listening(&waits_of_process(process)->sockets, process->proc_fd, inode)
               ? inode
               : 0;
}

static int compare_descriptors(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

// The kernel lists each member on a line that begins with "tfd:".
static uint64_t find_in_epoll(struct process *process, int epoll_fd)
{
    enum { MOST_MEMBERS = 256 };
    SCOPED(drop_memory) char *file = alloc_printf("fdinfo/%d", epoll_fd);
    SCOPED(drop_vec) buffer text = {0};
    SCOPED(drop_vec) id_vec members = {0};
    if (!proc_read_whole(process->proc_fd, file, &text))
        return 0;
    for (const char *at = buffer_text(&text); (at = strstr(at, "tfd:")); at++)
        vec_push(&members, (uint32_t)strtoul(at + strlen("tfd:"), NULL, 10));
    vec_sort(&members, compare_descriptors);
    uint64_t found = 0;
    for (size_t i = 0; !found && i < MIN(members.count, MOST_MEMBERS); i++)
        found = if_listening(process, socket_of(process->proc_fd, (int)members.at[i]));
    return found;
}

static uint64_t look_for_listener(struct process *process, const struct wire_wait *wait)
{
    if (wait->target.object == WIRE_ON_EPOLL)
        return find_in_epoll(process, (int)wait->target.address);
    uint64_t found = 0;
    for (uint32_t i = 0; !found && i < MIN(wait->unasked_count, WIRE_MOST_UNASKED); i++)
        found = if_listening(process, socket_of(process->proc_fd, wait->unasked[i]));
    return found;
}

static uint64_t find_listener(struct process *process, const struct wire_wait *wait, stack_id stack)
{
    struct servers *servers = servers_of(process);
    uint64_t epoll = wait->target.object == WIRE_ON_EPOLL ? wait->target.address : 0;
    uint64_t key = hash_word((uint64_t)process->id << 32 | stack, epoll);
    uint32_t place = idmap_get(&servers->by_stack, key);
    if (wait->target.object != WIRE_ON_EPOLL && !wait->unasked_count) {
        bool is_poll = wire_is_poll(wait->target.object);
        return is_poll && place ? servers->verdicts.at[place - 1].listener : 0;
    }
    if (!place && servers->verdicts.count == MOST_STACKS) {
        idmap_fini(&servers->by_stack);
        servers->verdicts.count = 0;
    }
    if (!place) {
        vec_push(&servers->verdicts, {.pause_ns = FIRST_PAUSE_NS});
        place = (uint32_t)servers->verdicts.count;
        idmap_put(&servers->by_stack, key, place);
    }
    struct server_verdict *verdict = &servers->verdicts.at[place - 1];
    if (!verdict->listener && clock_now_ns() >= verdict->due_ns) {
        verdict->listener = look_for_listener(process, wait);
        verdict->due_ns = clock_now_ns() + verdict->pause_ns;
        verdict->pause_ns = MIN(2 * verdict->pause_ns, LONGEST_PAUSE_NS);
    }
    return verdict->listener;
}

static void note_supervisor(struct process *process, uint64_t listener)
{
    enum { MOST_DESCRIPTORS = 256 };
    pid_t parent = (pid_t)proc_number(proc_read(process->proc_fd, "stat").text, PROC_PARENT);
    if (!parent)
        return;
    SCOPED(drop_fd) int parent_fd = proc_open(parent);
    SCOPED(drop_vec) id_vec descriptors = {0};
    if (parent_fd >= 0)
        proc_list(parent_fd, "fd", &descriptors);
    for (size_t i = 0; i < MIN(descriptors.count, MOST_DESCRIPTORS); i++)
        if (socket_of(parent_fd, (int)descriptors.at[i]) == listener)
            idmap_put(&servers_of(process)->supervisors, (uint64_t)parent, process->id);
}

bool servers_awaits_clients(struct process *process, const struct wire_wait *wait, stack_id stack)
{
    uint64_t listener = wait->listener ? wait->listener : find_listener(process, wait, stack);
    struct servers *servers = servers_of(process);
    if (listener && !idmap_get(&servers->serving, process->id)) {
        idmap_put(&servers->serving, process->id, true);
        note_supervisor(process, listener);
    }
    return listener != 0;
}

// Ids grow with time. A process with a higher id than the child is not its parent, but has reused the pid.
bool servers_is_supervisor(const struct process *process)
{
    const struct servers *servers = servers_of(process);
    return idmap_get(&servers->supervisors, (uint64_t)process->pid) > process->id &&
           !idmap_get(&servers->serving, process->id);
}

void servers_fini(struct servers *servers)
{
    idmap_fini(&servers->by_stack);
    vec_fini(&servers->verdicts);
    idmap_fini(&servers->serving);
    idmap_fini(&servers->supervisors);
}
