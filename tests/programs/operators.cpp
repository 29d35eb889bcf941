// C++'s new and delete. With OWN_OPERATORS it replaces them, and counts their calls.
#include <cstdint>
#include <cstdlib>
#include <new>

namespace
{
constexpr std::size_t MIB = 1 << 20;
struct alignas(256) Aligned {
    char bytes[MIB];
};
struct Plain {
    char bytes[MIB];
};
void *volatile last;
volatile std::size_t too_much = SIZE_MAX / 4;
int own_calls;

template <typename Type> Type *keep(Type *block)
{
    last = block;
    return block;
}
} // namespace

#ifdef OWN_OPERATORS
void *operator new(std::size_t size)
{
    own_calls++;
    return std::malloc(size);
}
#endif

// Six blocks of 1 MiB, of which one stays.
extern "C" __attribute__((noinline)) int every_operator()
{
    delete keep(new Plain);
    delete[] keep(new char[MIB]);
    delete keep(new Aligned);
    delete[] keep(new Aligned[1]);
    delete keep(new (std::nothrow) Plain);
    keep(new Plain);
    return own_calls;
}

extern "C" __attribute__((noinline)) void after_exception()
{
    keep(new Plain);
}

int main(int count, char **)
{
    every_operator();
    try {
        if (count > 1)
            keep(new char[too_much]);
    } catch (const std::bad_alloc &) {
        after_exception();
    }
}
