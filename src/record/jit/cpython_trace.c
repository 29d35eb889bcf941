#include "record/jit/cpython_trace.h"

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/numbers.h"

enum { LONGEST_TRACE = 1 << 16, BYTECODE_UNIT = 2, STENCIL_CODE_SIZE = 8, NAME_ROOM = 48 };

// A micro-operation has either the place of its bytecode, or the indexes of those that it can jump to.
struct operation {
    uint64_t code_size, operand;
    uint32_t place; // in units of bytecode; 0 if it has none
    uint16_t on_exit, on_error;
    bool changes_frame;
};
typedef VEC(struct operation) operation_vec;

static bool changes_frame(const char *name)
{
    // The last follows one of the others, and leaves for a frame that the trace does not know.
    static const char *const names[] = {"_PUSH_FRAME",  "_POP_FRAME",        "_RETURN_VALUE",
                                        "_YIELD_VALUE", "_RETURN_GENERATOR", "_DYNAMIC_EXIT"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strstr(name, names[i]))
            return true;
    return false;
}

static bool read_operation(const struct cpython_offsets *at, struct cpython_memory *memory,
                           const struct cpython_jit_tables *tables, const unsigned char *bytes,
                           struct operation *out)
{
    uint32_t head = (uint32_t)cpython_int_in(bytes, 0),
             target = (uint32_t)cpython_int_in(bytes, at->uop_target);
    size_t opcode = head & at->uop_opcode_mask, kinds = tables->names_size / sizeof(uint64_t);
    if (opcode >= kinds)
        return false;
    *out = (struct operation){.operand = cpython_word_in(bytes, at->uop_operand)};
    if (head & at->uop_format_mask) {
        out->on_exit = (uint16_t)target;
        out->on_error = (uint16_t)(target >> 16);
    } else {
        out->place = target;
    }

    char name[NAME_ROOM + 1] = "";
    uint64_t name_address =
        cpython_read_word(memory, CPYTHON_SHARED, tables->names + opcode * sizeof(uint64_t));
    if (!memory->read(memory, CPYTHON_SHARED, name_address, name, NAME_ROOM))
        return false;
    out->changes_frame = changes_frame(name);
    uint64_t stencil = tables->stencils + opcode * (tables->stencils_size / kinds);
    return memory->read(memory, CPYTHON_SHARED, stencil + STENCIL_CODE_SIZE, &out->code_size,
                        sizeof out->code_size);
}

// The exits and the error handlers of a trace come after its body.
static size_t length_of_body(const operation_vec *operations)
{
    size_t length = operations->count;
    for (size_t i = 0; i < length; i++) {
        if (operations->at[i].on_exit > i)
            length = MIN(length, operations->at[i].on_exit);
        if (operations->at[i].on_error > i)
            length = MIN(length, operations->at[i].on_error);
    }
    return length;
}

// Guards come before the work of their instruction, so an operation without a place takes the next one's.
// At the end of the body it takes the one before.
static void fill_in_places(operation_vec *operations, size_t body_length)
{
    struct operation *all = operations->at;
    uint32_t next_place = 0;
    for (size_t i = body_length; i-- > 0;) {
        if (all[i].on_error > i && all[i].on_error < operations->count)
            all[i].place = (uint32_t)all[all[i].on_error].operand; // an error handler knows whose it is
        if (!all[i].place && !all[i].changes_frame)
            all[i].place = next_place;
        next_place = all[i].place;
    }
    for (size_t i = 1; i < body_length; i++)
        if (!all[i].place && !all[i - 1].changes_frame)
            all[i].place = all[i - 1].place;
}

static int32_t instruction_of(const struct operation *operation)
{
    bool is_known = operation->place && operation->place < INT32_MAX / BYTECODE_UNIT;
    return is_known && !operation->changes_frame ? (int32_t)operation->place * BYTECODE_UNIT
                                                 : TRACE_NO_INSTRUCTION;
}

bool cpython_trace_read(const struct cpython_offsets *at, struct cpython_memory *memory,
                        const struct cpython_jit_tables *tables, uint64_t trace, size_t length,
                        trace_piece_vec *out)
{
    if (!tables->stencils || !tables->names || !length || length > LONGEST_TRACE)
        return false;
    SCOPED(drop_memory) unsigned char *bytes = alloc_zeroed(length, at->uop_size);
    if (!memory->read(memory, CPYTHON_SHARED, trace, bytes, length * at->uop_size))
        return false;
    SCOPED(drop_vec) operation_vec operations = {0};
    for (size_t i = 0; i < length; i++)
        if (!read_operation(at, memory, tables, bytes + i * at->uop_size, vec_slot(&operations, i)))
            return false;

    size_t body_length = length_of_body(&operations);
    fill_in_places(&operations, body_length);
    uint64_t end = 0;
    out->count = 0;
    for (size_t i = 0; i < length; i++) {
        end += operations.at[i].code_size;
        vec_push(out, {end, i < body_length ? instruction_of(&operations.at[i]) : TRACE_NO_INSTRUCTION});
    }
    // An exit belongs to the guard that takes it.
    for (size_t i = 0; i < body_length; i++)
        if (operations.at[i].on_exit >= body_length && operations.at[i].on_exit < length)
            out->at[operations.at[i].on_exit].instruction = out->at[i].instruction;
    return true;
}
