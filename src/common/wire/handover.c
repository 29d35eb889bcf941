#include "common/wire/handover.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/system_call.h"

int handover_make_memory(uint64_t size)
{
    int fd = (int)SYSTEM_CALL(SYS_memfd_create, "plait", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -1;
    if (ftruncate(fd, (off_t)size) == 0 && SYSTEM_CALL(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        return fd;
    SYSTEM_CALL(SYS_close, fd);
    return -1;
}

bool handover_send(int connection, const struct wire_hello *hello, int memory_fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {
        .header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &memory_fd, sizeof memory_fd);
    struct iovec content = {(void *)hello, sizeof *hello};
    struct msghdr message = {
        .msg_iov = &content, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    return SYSTEM_CALL(SYS_sendmsg, connection, &message, MSG_NOSIGNAL) == sizeof *hello;
}
