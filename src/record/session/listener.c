#include "record/session/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/limits.h"
#include "common/base/numbers.h"

// An abstract name holds in one network namespace only. The socket stays in the one where it was made.
static int make_socket(pid_t neighbour)
{
    SCOPED(drop_memory) char *path = alloc_printf("/proc/%d/ns/net", neighbour);
    SCOPED(drop_fd) int theirs = neighbour ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    SCOPED(drop_fd) int ours = theirs >= 0 ? open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC) : -1;
    bool moved = ours >= 0 && setns(ours, CLONE_NEWNET) == 0 && setns(theirs, CLONE_NEWNET) == 0;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (moved)
        setns(ours, CLONE_NEWNET);
    return fd;
}

// A plait that was killed could not remove its socket file.
static void remove_abandoned_files(void)
{
    glob_t found = {0};
    glob(LAUNCH_SOCKET_FILE_PREFIX "*-*", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        pid_t recorder = (pid_t)strtol(path + strlen(LAUNCH_SOCKET_FILE_PREFIX), NULL, 16);
        struct stat status;
        bool is_ours = lstat(path, &status) == 0 && S_ISSOCK(status.st_mode) && status.st_uid == geteuid();
        if (is_ours && recorder > 0 && kill(recorder, 0) != 0 && errno == ESRCH)
            unlink(path);
    }
    globfree(&found);
}

// A failure is not fatal: only processes in other network namespaces need this socket.
static void open_file_socket(struct listener *listener, const struct launch_setting *setting)
{
    remove_abandoned_files();
    struct sockaddr_un address;
    socklen_t length = launch_socket_file(setting, &address);
    int fd = make_socket(0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, length) != 0) {
        drop_fd(&fd);
        return;
    }
    listener->file = alloc_text(address.sun_path);
    listener->file_fd = fd;
    chmod(listener->file, geteuid() == 0 ? 0666 : 0600); // only root's programs can change their user
    listen(fd, INT_MAX);
}

bool listener_open(struct listener *listener, pid_t neighbour, struct launch_setting *setting,
                   struct error *err)
{
    uint64_t random[2];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return error_from_errno(err, "cannot get random numbers");
    setting->socket_id = random[0];
    setting->token = listener->token = random[1];
    setting->recorder_pid = (uint64_t)getpid();
    setting->recorder_uid = geteuid();

    struct sockaddr_un address;
    socklen_t length = launch_socket_address(setting, &address);
    listener->fd = make_socket(neighbour);
    if (listener->fd < 0 || bind(listener->fd, (struct sockaddr *)&address, length) != 0 ||
        listen(listener->fd, INT_MAX) != 0)
        return error_from_errno(err, "cannot make a socket for the program to report to");
    open_file_socket(listener, setting);
    return true;
}

// Only root's programs can change their user, so unless plait is root it accepts only peers of its own user.
static bool identify_peer(int connection, pid_t *pid)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    *pid = peer.pid;
    return peer.pid > 0 && (peer.uid == geteuid() || geteuid() == 0);
}

enum receipt { NOT_YET, REFUSED, GREETED };

static enum receipt receive(const struct listener *listener, int connection, struct greeting *out)
{
    if (!identify_peer(connection, &out->pid))
        return REFUSED;
    union {
        struct cmsghdr header;
        char bytes[CMSG_LEN(sizeof(int))];
    } control = {0};
    struct iovec content = {&out->hello, sizeof out->hello};
    struct msghdr message = {.msg_iov = &content,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t size = recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size < 0 && errno == EAGAIN)
        return NOT_YET;
    if (size > 0 && message.msg_flags & MSG_CTRUNC && control.header.cmsg_type != SCM_RIGHTS)
        limits_note_failure(EMFILE);
    if (size < 0 || control.header.cmsg_type != SCM_RIGHTS ||
        control.header.cmsg_len != CMSG_LEN(sizeof(int)))
        return REFUSED;
    memcpy(&out->memory_fd, CMSG_DATA(&control.header), sizeof(int));
    out->hello.is_read_only = out->pid == listener->watcher;
    out->pid = out->hello.is_read_only ? out->hello.pid : out->pid;
    if (size == sizeof out->hello && out->hello.token == listener->token &&
        out->hello.version == WIRE_VERSION)
        return GREETED;
    close(out->memory_fd);
    return REFUSED;
}

// An accept makes a socket before it finds that nobody has connected, and so costs many times as much as
// this.
static bool may_have_connection(const struct listener *listener)
{
    struct pollfd sockets[] = {{.fd = listener->fd, .events = POLLIN},
                               {.fd = listener->file ? listener->file_fd : -1, .events = POLLIN}};
    return poll(sockets, COUNT_OF(sockets), 0) != 0;
}

bool listener_next(struct listener *listener, struct greeting *out)
{
    for (size_t i = 0;;) {
        if (i == listener->connections.count) {
            if (!may_have_connection(listener))
                return false;
            int connection = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
            if (connection < 0 && listener->file)
                connection = accept4(listener->file_fd, NULL, NULL, SOCK_CLOEXEC);
            if (connection < 0) {
                limits_note_failure(errno);
                return false;
            }
            vec_push(&listener->connections, connection);
            i = 0; // the same process may have spoken on an earlier connection meanwhile
        }
        int *connection = &listener->connections.at[i];
        enum receipt state = receive(listener, *connection, out);
        if (state == NOT_YET) {
            i++;
            continue;
        }
        close(*connection);
        memmove(connection, connection + 1, (--listener->connections.count - i) * sizeof *connection);
        if (state == GREETED)
            return true;
    }
}

void listener_close(struct listener *listener)
{
    vec_each (connection, &listener->connections)
        close(*connection);
    vec_fini(&listener->connections);
    drop_fd(&listener->fd);
    listener->fd = -1;
    SCOPED(drop_memory) char *file = MOVE(listener->file);
    if (file) {
        unlink(file);
        close(listener->file_fd);
    }
}
