// Recognises the libraries that run their callers' work on threads of their own, such as OpenMP and OpenBLAS.
// It also knows which of their functions do no useful work, because they spin while they wait, or manage the
// threads.
#pragma once
#include "common/base/vec.h"
#include "native/symbols/image.h"

enum pool_kind {
    POOL_NONE,
    POOL_OPENMP,
    POOL_TBB,
    POOL_BLAS,
    POOL_NUMBA,
    POOL_LIBC,           // which they all call
    POOL_MPI,            // no pool, but it spins too
    POOL_THREAD_STARTER, // it starts threads for other libraries, as C++'s std::thread does
};
enum pool_activity { POOL_WORKS, POOL_SPINS, POOL_MANAGES };

struct pool_function {
    uint64_t start, end;
    enum pool_activity activity;
};

struct pool_runtime {
    enum pool_kind kind;
    bool hides_spinning; // it is stripped, and its spin loops lack a hint such as `pause`
    VEC(struct pool_function) functions;
};

void pool_runtime_init(struct pool_runtime *runtime, const char *path, const struct image *image);
enum pool_activity pool_runtime_activity(const struct pool_runtime *runtime, const struct image *image,
                                         uint64_t address);
