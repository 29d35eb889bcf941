#include "target/agent/waits/listening.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/base/numbers.h"

// Asking a descriptor takes a system call, so only this many are asked. A server opens its listening sockets
// early, so they come first.
enum { MOST_ASKED = 32 };

uint64_t listening_socket(int fd)
{
    int target_errno = errno, listens = 0;
    socklen_t size = sizeof listens;
    struct stat status;
    bool is_found =
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 && listens && fstat(fd, &status) == 0;
    errno = target_errno;
    return is_found ? status.st_ino : 0;
}

uint64_t listening_in_list(const struct pollfd *list, size_t count)
{
    uint64_t found = 0;
    for (size_t i = 0; !found && i < MIN(count, MOST_ASKED); i++)
        found = listening_socket(list[i].fd);
    return found;
}

uint64_t listening_in_set(const unsigned char *set, size_t count)
{
    uint64_t found = 0;
    for (size_t fd = 0, asked = 0; !found && fd < count && asked < MOST_ASKED; fd++) {
        if (set[fd / 8] & 1 << fd % 8) {
            found = listening_socket((int)fd);
            asked++;
        }
    }
    return found;
}
