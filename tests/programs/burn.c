// Native code to be called from Python.
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

__attribute__((noinline)) static void hidden(double seconds)
{
    spin(seconds); // the call that is inlined
}

void burn(double seconds)
{
    hidden(seconds);
}

void call_back(void (*callback)(void))
{
    callback();
}

// Each level takes 4 KiB of stack.
void descend(int levels, double seconds)
{
    volatile char room[4096 - 32];
    room[0] = 0;
    if (levels > 1)
        descend(levels - 1, seconds);
    else
        burn(seconds);
    room[1] = room[0];
}

// Of uneven length, so that it cannot fall into step with the samples.
__attribute__((noinline)) void in_user_mode(void)
{
    static unsigned random;
    random = random * 1664525 + 1013904223;
    count_to(27000 + (random >> 16));
}

__attribute__((noinline)) void in_the_kernel(int zero_fd)
{
    static char bytes[2 << 20];
    syscall(SYS_read, zero_fd, bytes, sizeof bytes);
}

// Changes mode many times in a tick. Returns the share of the time that was user mode's. Reading the CPU
// clock would invite the scheduler to switch threads right there, so rounds go by the wall clock, and those
// that another thread has cut into are left out.
double alternate(int zero_fd, double seconds)
{
    double user = 0, both = 0, usual = 1e-3;
    while (both < seconds) {
        double start = seconds_on(CLOCK_MONOTONIC);
        in_user_mode();
        double middle = seconds_on(CLOCK_MONOTONIC);
        in_the_kernel(zero_fd);
        double length = seconds_on(CLOCK_MONOTONIC) - start;
        usual += (length < usual ? -usual : usual) / 16; // near the median
        user += length < 4 * usual ? middle - start : 0;
        both += length < 4 * usual ? length : 0;
    }
    return user / both;
}
