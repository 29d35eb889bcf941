// Stands in for libFuzzer in `make test`: runs a fuzzer on as many seeded inputs as its argument says.
#include "common/base/hash.h"
#include "fuzz.h"

int main(int count, char **arguments)
{
    uint8_t bytes[600];
    uint64_t seed = 0;
    for (long left = count > 1 ? strtol(arguments[1], NULL, 10) : 0; left > 0; left--) {
        size_t size = hash_word(0, ++seed) % sizeof bytes;
        for (size_t i = 0; i < size; i++)
            bytes[i] = (uint8_t)hash_word(0, ++seed);
        LLVMFuzzerTestOneInput(bytes, size);
    }
    return count < 2;
}
