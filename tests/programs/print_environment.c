#include <stdio.h>

#include "spin.h"

int main(int count, char **arguments, char **environment)
{
    (void)arguments;
    if (count > 1)
        spin(0.2);
    while (*environment)
        puts(*environment++);
    return 0;
}
