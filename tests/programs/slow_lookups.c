// Stands in for a name server that takes 30 ms. It sleeps as libc does, past all wrappers.
#include <netdb.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void wait_for_server(void)
{
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 30000000}, NULL);
}

int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **out)
{
    (void)host, (void)service, (void)hints, (void)out;
    wait_for_server();
    return EAI_NONAME;
}

// It answers with its seventh argument.
int getnameinfo(const struct sockaddr *address, socklen_t size, char *host, socklen_t host_room,
                char *service, socklen_t service_room, int flags)
{
    (void)address, (void)size, (void)service, (void)service_room;
    wait_for_server();
    snprintf(host, host_room, "%d", flags);
    return 0;
}
