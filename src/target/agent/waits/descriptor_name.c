#include "target/agent/waits/descriptor_name.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stddef.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/system_call.h"
#include "common/wire/file_identity.h"

static char *add_digits(char *out, uint64_t number, unsigned base)
{
    out = number >= base ? add_digits(out, number / base, base) : out;
    *out = "0123456789abcdef"[number % base];
    return out + 1;
}

char *descriptor_name_add_number(char *out, uint64_t number)
{
    return add_digits(out, number, 10);
}

union address {
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

static char *add_v6(char *out, const unsigned char *bytes)
{
    *out++ = '[';
    bool was_shortened = false;
    for (int at = 0; at < 16; at += 2) {
        int end = at;
        while (!was_shortened && end < 16 && !bytes[end] && !bytes[end + 1])
            end += 2;
        if (end - at > 2) {
            out = stpcpy(out, at ? ":" : "::");
            was_shortened = true;
            at = end - 2;
        } else {
            out = stpcpy(add_digits(out, (uint64_t)(bytes[at] << 8 | bytes[at + 1]), 16), at < 14 ? ":" : "");
        }
    }
    return stpcpy(out, "]");
}

// Fails for an address without a name.
static bool name_socket(int fd, long call, const char *prefix, char *out)
{
    union address address = {0};
    socklen_t size = sizeof address - 1;
    if (SYSTEM_CALL(call, fd, &address, &size) != 0)
        return false;
    if (address.local.sun_family == AF_UNIX && size > offsetof(struct sockaddr_un, sun_path)) {
        if (!address.local.sun_path[0])
            address.local.sun_path[0] = '@';
        stpcpy(stpcpy(out, prefix), address.local.sun_path);
        return true;
    }
    if (address.v4.sin_family != AF_INET && address.v4.sin_family != AF_INET6)
        return false;
    out = stpcpy(out, prefix);
    for (int i = 0; i < 4 && address.v4.sin_family == AF_INET; i++)
        out = stpcpy(add_digits(out, ((const unsigned char *)&address.v4.sin_addr)[i], 10), i < 3 ? "." : "");
    if (address.v4.sin_family == AF_INET6)
        out = add_v6(out, address.v6.sin6_addr.s6_addr);
    add_digits(stpcpy(out, ":"), __builtin_bswap16(address.v4.sin_port), 10);
    return true;
}

uint64_t descriptor_name(int fd, char name[WIRE_WAIT_NAME])
{
    uint64_t identity = wire_file_identity(fd, "");
    if (identity && !name_socket(fd, SYS_getpeername, "socket to ", name) &&
        !name_socket(fd, SYS_getsockname, "socket at ", name)) {
        char link[48] = {0};
        add_digits(stpcpy(link, "/proc/self/fd/"), (uint64_t)fd, 10);
        SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, link, name, WIRE_WAIT_NAME - 1);
    }
    return identity;
}

uint64_t descriptor_name_of_pipe(int fd)
{
    int domain = 0;
    socklen_t size = sizeof domain;
    if (SYSTEM_CALL(SYS_fcntl, fd, F_GETPIPE_SZ) < 0 &&
        (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) != 0 || domain != AF_UNIX))
        return 0;
    return wire_file_identity(fd, "");
}
