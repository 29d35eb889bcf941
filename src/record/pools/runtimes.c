#include "record/pools/runtimes.h"

#include <fnmatch.h>

#include "common/arch/arch.h"
#include "common/base/numbers.h"
#include "common/base/text.h"

static const struct {
    const char *pattern;
    enum pool_kind kind;
} libraries[] = {
    {"libgomp[.-]*", POOL_OPENMP},
    {"libomp[.-]*", POOL_OPENMP},
    {"libiomp5[.-]*", POOL_OPENMP},
    {"libtbb[.-]*", POOL_TBB},
    {"lib*openblas*", POOL_BLAS},
    {"libblis*", POOL_BLAS},
    {"workqueue.cpython-*", POOL_NUMBA},
    {"libc[.-]*", POOL_LIBC},
    {"libpthread[.-]*", POOL_LIBC},
    {"libmpi[._-]*", POOL_MPI},
    {"libmpich[.-]*", POOL_MPI},
    {"libopen-pal[.-]*", POOL_MPI},
    {"libucp[.-]*", POOL_MPI},
    {"libstdc++[.-]*", POOL_THREAD_STARTER},
    {"libc++[.-]*", POOL_THREAD_STARTER},
    {"libstd-*", POOL_THREAD_STARTER},
    {"libboost_thread*", POOL_THREAD_STARTER},
};

// The first that matches counts.
static const struct {
    const char *pattern;
    enum pool_kind kind;
    enum pool_activity activity;
} functions[] = {
    {"*barrier*", POOL_OPENMP, POOL_SPINS},         {"*wait*", POOL_OPENMP, POOL_SPINS},
    {"*yield*", POOL_OPENMP, POOL_SPINS},           {"*pause*", POOL_OPENMP, POOL_SPINS},
    {"*mem[cms]*", POOL_OPENMP, POOL_WORKS}, // Intel's has a memcpy for the program
    {"*receive_or_steal*", POOL_TBB, POOL_SPINS},   {"*pause*", POOL_TBB, POOL_SPINS},
    {"blas_thread_server*", POOL_BLAS, POOL_SPINS}, {"exec_blas_async_wait*", POOL_BLAS, POOL_SPINS},
    {"inner_thread*", POOL_BLAS, POOL_SPINS},       {"bli_thrcomm_barrier*", POOL_BLAS, POOL_SPINS},
    {"exec_blas*", POOL_BLAS, POOL_MANAGES},        {"blas_memory_*", POOL_BLAS, POOL_MANAGES},
    {"sched_yield", POOL_LIBC, POOL_SPINS},         {"syscall", POOL_LIBC, POOL_MANAGES},
    {"pthread_*", POOL_LIBC, POOL_MANAGES},         {"*poll*", POOL_LIBC, POOL_MANAGES},
    {"*clock_gettime*", POOL_LIBC, POOL_MANAGES},   {"*[Pp]rogress*", POOL_MPI, POOL_SPINS},
    {"*_[Ww]ait*", POOL_MPI, POOL_SPINS},           {"*MPI_Barrier", POOL_MPI, POOL_SPINS},
    {"*MPI_Probe", POOL_MPI, POOL_SPINS},
};

static void note_function(void *context, const char *name, const Elf64_Sym *symbol)
{
    struct pool_runtime *runtime = context;
    for (size_t i = 0; i < COUNT_OF(functions) && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC; i++) {
        if (functions[i].kind == runtime->kind && fnmatch(functions[i].pattern, name, 0) == 0) {
            vec_push(&runtime->functions,
                     {symbol->st_value, symbol->st_value + symbol->st_size, functions[i].activity});
            return;
        }
    }
}

// On aarch64 libgomp's loops lack a hint such as `yield`, by which a spin loop is recognised.
static bool spins_without_hint(__attribute__((unused)) const char *path)
{
#ifdef __aarch64__
    return text_starts_with(text_file_name(path), "libgomp");
#else
    return false;
#endif
}

void pool_runtime_init(struct pool_runtime *runtime, const char *path, const struct image *image)
{
    *runtime = (struct pool_runtime){0};
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (fnmatch(libraries[i].pattern, text_file_name(path), 0) == 0)
            runtime->kind = libraries[i].kind;
    if (!runtime->kind || runtime->kind == POOL_THREAD_STARTER)
        return;
    bool has_symbols = image_section(image, ".symtab") != NULL;
    image_each_symbol(image, has_symbols ? SHT_SYMTAB : SHT_DYNSYM, note_function, runtime);
    runtime->hides_spinning = !has_symbols && (runtime->kind == POOL_BLAS || spins_without_hint(path));
}

// These libraries are often stripped. But a loop that spins is short, and has an instruction such as `pause`.
static bool is_near_spin_hint(const struct image *image, uint64_t address)
{
    enum { REACH = 32 };
    size_t available;
    const unsigned char *code = image_bytes_at(image, (address & ~UINT64_C(3)) - REACH, &available);
    return code && arch_has_spin_hint(code, MIN(available, 2 * (size_t)REACH));
}

// In other libraries such a loop may lie next to real work. But its hint is slow, so most of its samples are
// taken just after that instruction.
static bool follows_spin_hint(const struct image *image, uint64_t address)
{
#ifdef __aarch64__
    enum { HINT_SIZE = 4 };
#else
    enum { HINT_SIZE = 2 };
#endif
    size_t available = 0;
    const unsigned char *code = image ? image_bytes_at(image, address - HINT_SIZE, &available) : NULL;
    return available >= HINT_SIZE && arch_has_spin_hint(code, HINT_SIZE);
}

enum pool_activity pool_runtime_activity(const struct pool_runtime *runtime, const struct image *image,
                                         uint64_t address)
{
    vec_each (function, &runtime->functions)
        if (address >= function->start && address < function->end)
            return function->activity;
    if (runtime->kind == POOL_NONE)
        return follows_spin_hint(image, address) ? POOL_SPINS : POOL_WORKS;
    if (runtime->kind != POOL_OPENMP && runtime->kind != POOL_TBB)
        return POOL_WORKS;
    return is_near_spin_hint(image, address) ? POOL_SPINS : POOL_MANAGES;
}
