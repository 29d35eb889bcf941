// Calls that SA_RESTART does not cover, each after a little work. Prints how many failed or returned early.
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>

#include "spin.h"

static int wait_once(int kind, int epoll_fd, int milliseconds)
{
    struct epoll_event event;
    double start = seconds_on(CLOCK_MONOTONIC);
    int result = kind == 0   ? poll(NULL, 0, milliseconds)
                 : kind == 1 ? nanosleep(&(struct timespec){0, milliseconds * 1000000L}, NULL)
                             : epoll_wait(epoll_fd, &event, 1, milliseconds);
    return result != 0 || seconds_on(CLOCK_MONOTONIC) - start < milliseconds / 1000.0;
}

int main(void)
{
    int epoll_fd = epoll_create1(0), disturbed = 0;
    for (int i = 0; i < 1500; i++) {
        count_to(100000);
        disturbed += wait_once(i % 3, epoll_fd, i < 1497 ? 1 : 500);
    }
    for (int i = 0; i < 500000; i++)
        disturbed += poll(NULL, 0, 0) != 0;
    printf("%d\n", disturbed);
    return 0;
}
