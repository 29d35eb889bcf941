// exec_loop N A B: works for a moment, then execs A as "A N-1 B A", until N is 0.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

int main(int count, char **arguments)
{
    long left = count == 4 ? strtol(arguments[1], NULL, 10) : 0;
    if (left == 0)
        return 0;
    char next[24];
    snprintf(next, sizeof next, "%ld", left - 1);
    spin(0.003);
    execl(arguments[2], arguments[2], next, arguments[3], arguments[2], NULL);
    return 1;
}
