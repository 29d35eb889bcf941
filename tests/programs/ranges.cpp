// Ranges through NVIDIA's C and C++ headers. The argument chooses what to do.
#include <csignal>
#include <cstdlib>
#include <nvtx3/nvToolsExtPayload.h>
#include <nvtx3/nvtx3.hpp>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

struct physics {
    static constexpr char const *name = "physics";
};

struct integrate_message {
    static constexpr char const *message = "integrate";
};

static void solve()
{
    NVTX3_FUNC_RANGE_IN(physics);
    auto &message = nvtx3::registered_string_in<physics>::get<integrate_message>();
    nvtx3::scoped_range_in<physics> inner{message, nvtx3::rgb{1, 2, 3},
                                          nvtx3::named_category_in<physics>{7, "math"}, nvtx3::payload{2.5f}};
    nvtx3::mark_in<physics>(L"wide \u00e9\U0001F600", nvtx3::payload{UINT64_MAX});
}

static int usual()
{
    int outer = nvtxRangePushA("outer"), inner = nvtxRangePushW(L"inner");
    solve();
    if (outer != 0 || inner != 1 || nvtxRangePop() != 1 || nvtxRangePop() != 0)
        return 1;
    nvtxRangeId_t request = nvtxRangeStartA("request");
    std::thread([&] {
        nvtxNameOsThreadA(gettid(), "finisher");
        nvtxMarkA("elsewhere");
        nvtxRangeEnd(request);
    }).join();
    nvtxRangePushA("forking");
    if (fork() == 0) {
        solve();
        nvtxRangePop();
        _exit(0);
    }
    wait(nullptr);
    nvtxRangePop();
    return 0;
}

static int odd()
{
    nvtxRangePop();
    nvtxRangePop();
    nvtxRangeEnd(12345);
    nvtxRangePushEx(nullptr);
    nvtxRangePop();
    nvtxMarkA(nullptr);
    nvtxMarkA(std::string(1 << 20, 'x').c_str());
    nvtxMarkA("caf\xe9 \033[2J");
    nvtxRangePushA("pushed");
    nvtxRangeStartA("started");
    return raise(SIGSEGV);
}

static int many(long count, int pause_us)
{
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++) {
        threads.emplace_back([=] {
            for (long done = 0; done < count / 4; done += 2) {
                nvtxRangePushA("outer");
                nvtxRangePushA("inner");
                if (pause_us)
                    usleep(pause_us);
                nvtxRangePop();
                nvtxRangePop();
            }
        });
    }
    for (auto &thread : threads)
        thread.join();
    return 0;
}

int main(int, char **argv)
{
    std::string what = argv[1];
    return what == "usual" ? usual() : what == "odd" ? odd() : many(atol(argv[2]), atoi(argv[3]));
}
