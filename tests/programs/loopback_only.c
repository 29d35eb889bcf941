// Preloaded into a server that would listen on every address. It listens on a free port of 127.0.0.1 instead,
// and the port's number is written to the file "port".
#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int fd, __CONST_SOCKADDR_ARG wanted, socklen_t wanted_size)
{
    sa_family_t family = wanted.__sockaddr__->sa_family;
    if (family == AF_INET6) {
        errno = EAFNOSUPPORT;
        return -1;
    }
    if (family != AF_INET)
        return (int)syscall(SYS_bind, fd, wanted.__sockaddr__, wanted_size);

    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    if (syscall(SYS_bind, fd, &address, size) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0)
        return -1;
    FILE *file = fopen("port.new", "w");
    fprintf(file, "%d", ntohs(address.sin_port));
    fclose(file);
    return rename("port.new", "port");
}
