// Runs tiny parallel loops on two threads, with OpenMP if built with it and else with TBB. It prints the
// nanoseconds that one took in the median batch.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#ifndef _OPENMP
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#endif

static float values[4096];

static void scale_part(int part)
{
    for (int i = part * 512; i < (part + 1) * 512; i++)
        values[i] = values[i] * 0.5F + 1;
}

static void run_loop()
{
#ifdef _OPENMP
#pragma omp parallel for num_threads(2)
    for (int part = 0; part < 8; part++)
        scale_part(part);
#else
    static tbb::global_control threads(tbb::global_control::max_allowed_parallelism, 2);
    tbb::parallel_for(0, 8, scale_part);
#endif
}

int main()
{
    const int batch_size = 1000;
    std::vector<double> loop_ns(101);
    for (double &taken : loop_ns) {
        auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < batch_size; i++)
            run_loop();
        taken = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
    }
    std::sort(loop_ns.begin(), loop_ns.end());
    std::printf("%.1f\n", loop_ns[loop_ns.size() / 2] / batch_size);
}
