// The workload `mallocs`: keeps 256 blocks, and replaces the oldest again and again.
#include <stdint.h>
#include <stdlib.h>

enum { KEPT = 256, STEPS_BETWEEN = 200 };

void replace_blocks(int times);
void replace_blocks(int times)
{
    volatile char *kept[KEPT] = {0};
    uint64_t random = 0;
    for (int turn = 0; turn < times + KEPT; turn++) {
        volatile char **oldest = &kept[turn % KEPT];
        free((void *)*oldest);
        random = random * 6364136223846793005U + 1;
        if ((*oldest = turn < times ? malloc(16 + (random >> 52)) : NULL) != NULL)
            **oldest = 0;
        for (int step = 0; step < STEPS_BETWEEN; step++)
            __asm__ volatile("");
    }
}
