#include "native/instructions/arithmetic.h"

#include "native/instructions/instruction.h"

enum { LONGEST_LOOP = 2048 }; // bytes

// The code on both sides of an address, whose own byte is code[LONGEST_LOOP].
struct window {
    uint8_t code[2 * LONGEST_LOOP + INSTRUCTION_LONGEST];
    int64_t end;
};

static bool decode_at(const struct window *window, int64_t at, struct instruction *out)
{
    return at < window->end && instruction_decode(window->code + at, (size_t)(window->end - at), out);
}

// The first branch that leads back to the address, or to before it, closes the innermost loop.
static bool find_loop(const struct window *window, int64_t *start, int64_t *end)
{
    struct instruction instruction;
    int64_t reached = 0; // the furthest target of a branch forwards
    for (*end = LONGEST_LOOP; decode_at(window, *end, &instruction);) {
        *start = *end + instruction.distance;
        *end += (int64_t)instruction.size;
        if ((instruction.flow == BRANCHES || instruction.flow == JUMPS) && *start <= LONGEST_LOOP)
            return *start >= 0;
        reached = MAX(reached, *start);
        if ((instruction.flow == JUMPS || instruction.flow == LEAVES) && reached < *end)
            break;
    }
    return false;
}

static unsigned classify_loop(const struct code_reader *reader, uint64_t address, struct window *window)
{
    int64_t start, end, scalars = 0, vectors = 0;
    if (!find_loop(window, &start, &end))
        return 0;
    size_t before = (size_t)(LONGEST_LOOP - start);
    if (before && reader->read(reader, address - before, window->code + start, before) != before)
        return 0;
    bool meets_address = false;
    for (struct instruction instruction; start < end; start += (int64_t)instruction.size) {
        // If the code in between returns, the branch back is no loop: it is a jump to a shared epilogue, or a
        // tail call.
        if (!decode_at(window, start, &instruction) || instruction.flow == LEAVES)
            return 0;
        meets_address |= start == LONGEST_LOOP;
        scalars += instruction.is_scalar_float && instruction.computes;
        vectors += instruction.is_vector && instruction.computes;
    }
    if (!meets_address) // no instruction began at the address, so the decoding cannot be trusted
        return 0;
    if (vectors)
        return IN_VECTOR_LOOP;
    return scalars ? IN_SCALAR_LOOP : 0;
}

unsigned arithmetic_at(const struct code_reader *reader, uint64_t address, bool in_loop)
{
    struct window window;
    struct instruction instruction;
    window.end = LONGEST_LOOP + (int64_t)reader->read(reader, address, window.code + LONGEST_LOOP,
                                                      in_loop ? LONGEST_LOOP : INSTRUCTION_LONGEST);
    if (!decode_at(&window, LONGEST_LOOP, &instruction))
        return 0;
    unsigned kinds = in_loop ? classify_loop(reader, address, &window) : 0;
    if (instruction.is_vector)
        kinds |= ON_VECTOR;
    if (instruction.is_scalar_float)
        kinds |= ON_SCALAR_FLOAT;
    return kinds;
}
