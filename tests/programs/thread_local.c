// A library whose thread-local the loader allocates, and which allocates SIZE MiB itself.
#include <stdlib.h>

#ifndef SIZE
#define SIZE 1
#endif

static __thread void *volatile blocks[100];

void use_thread_local(void)
{
    blocks[0] = malloc(SIZE << 20);
    free(blocks[0]);
}
