// Calls the code of kernels.S, in place and as a JIT would have copied it.
#include <alloca.h>
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

typedef void kernel_function(long steps, void *stale);
kernel_function kernel, opaque_kernel;
extern char kernel_end[];

__attribute__((noinline)) static void *return_address(void)
{
    return __builtin_return_address(0);
}

__attribute__((noinline)) void decoy(void **stale)
{
    *stale = return_address();
}

// With alloca its own frame is found through the frame pointer, which the kernel must give back.
__attribute__((noinline)) void true_caller(kernel_function *function, double seconds, int room)
{
    void **stale = alloca((size_t)room);
    decoy(stale);
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        function(1000000, *stale);
}

void run_kernel(double seconds)
{
    true_caller(kernel, seconds, 64);
}

void run_opaque_kernel(double seconds)
{
    true_caller(opaque_kernel, seconds, 64);
}

void run_generated_kernel(double seconds)
{
    size_t size = (size_t)(kernel_end - (char *)kernel);
    char *code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, (void *)kernel, size);
    __builtin___clear_cache(code, code + size);
    mprotect(code, size, PROT_READ | PROT_EXEC);
    true_caller((kernel_function *)code, seconds, 64);
}
