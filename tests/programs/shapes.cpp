#include "spin.h"

namespace shapes
{
template <typename T> struct Grid {
    __attribute__((noinline)) void relax(T seconds)
    {
        spin(seconds);
    }
};
} // namespace shapes

int main(int count, char **)
{
    shapes::Grid<double>().relax(0.2 * count);
}
