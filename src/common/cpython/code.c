#include "common/cpython/code.h"

#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/cpython/bytecode.h"
#include "common/cpython/objects.h"

enum { HEADER_LIMIT = 256, HASHED_END = 48, HASHED_ITEMS = 16, HASHED_BYTECODE = 16 << 10 };

bool cpython_read_code(const struct cpython_runtime *runtime, struct cpython_memory *memory, uint64_t address,
                       struct cpython_code *out)
{
    const struct cpython_offsets *at = &runtime->offsets;
    unsigned char copy[HEADER_LIMIT];
    size_t size = at->code_bytecode ? at->code_bytecode : at->code_line_table + sizeof(uint64_t);
    if (address % 8 || size > sizeof copy || !memory->read(memory, CPYTHON_OWN, address, copy, size) ||
        cpython_word_in(copy, at->object_type) != runtime->symbols.address[CPYTHON_CODE_TYPE])
        return false;
    // A freed object keeps its type, but the allocator puts a link where its reference count was. From 3.12
    // the count has other uses, and the objects that a code object refers to are seldom read.
    if (!cpython_has_trait(runtime->minor, CPYTHON_HAS_IMMORTAL_OBJECTS) &&
        cpython_word_in(copy, 0) - 1 >= INT32_MAX)
        return false;

    *out = (struct cpython_code){
        .address = address,
        .name = cpython_word_in(copy, at->code_name),
        .file = cpython_word_in(copy, at->code_file),
        .line_table = cpython_word_in(copy, at->code_line_table),
        .first_line = cpython_int_in(copy, at->code_first_line),
    };
    if (at->code_bytecode) {
        out->bytecode_size = (int64_t)(cpython_word_in(copy, at->object_size) * 2);
        out->first_traceable = (int32_t)((uint32_t)cpython_int_in(copy, at->code_first_traceable) * 2);
        out->frame_slots = (uint32_t)cpython_int_in(copy, at->code_local_count) +
                           (uint32_t)cpython_int_in(copy, at->code_stack_size);
    }
    if (at->code_version)
        out->version = (uint32_t)cpython_int_in(copy, at->code_version);
    if (at->code_bytecode_copies)
        out->bytecode_copies = cpython_word_in(copy, at->code_bytecode_copies);
    return true;
}

static bool locate_bytes(const struct cpython_offsets *at, struct cpython_memory *memory,
                         enum cpython_trust trust, uint64_t object, struct cpython_contents *out)
{
    *out = (struct cpython_contents){.address = object + at->bytes_data, .width = 1};
    return memory->read(memory, trust, object + at->object_size, &out->length, sizeof out->length) &&
           out->length <= INT32_MAX;
}

bool cpython_locate_text(const struct cpython_offsets *at, struct cpython_memory *memory,
                         enum cpython_trust trust, uint64_t object, struct cpython_contents *out)
{
    if (!at->text_state)
        return locate_bytes(at, memory, trust, object, out);
    unsigned char copy[64];
    if (!memory->read(memory, trust, object, copy, at->text_state + sizeof(uint32_t)))
        return false;
    uint32_t state = (uint32_t)cpython_int_in(copy, at->text_state);
    out->length = cpython_word_in(copy, at->text_length);
    out->width = (state & at->text_width_mask) >> __builtin_ctz(at->text_width_mask);
    if (!(state & at->text_compact_mask)) // an instance of a subclass points to its characters
        out->address = cpython_read_word(memory, trust, object + at->text_compact_data);
    else
        out->address = object + (state & at->text_ascii_mask ? at->text_ascii_data : at->text_compact_data);
    return out->length <= INT32_MAX && (out->width == 1 || out->width == 2 || out->width == 4);
}

bool cpython_locate_contents(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                             enum cpython_trust trust, const struct cpython_code *code,
                             struct cpython_code_contents *out)
{
    const struct cpython_offsets *at = &runtime->offsets;
    return locate_bytes(at, memory, trust, code->line_table, &out->line_table) &&
           cpython_locate_text(at, memory, trust, code->name, &out->name) &&
           cpython_locate_text(at, memory, trust, code->file, &out->file);
}

struct cpython_contents cpython_locate_bytecode(const struct cpython_runtime *runtime,
                                                struct cpython_memory *memory, enum cpython_trust trust,
                                                const struct cpython_code *code)
{
    const struct cpython_offsets *at = &runtime->offsets;
    if (at->code_bytecode)
        return (struct cpython_contents){code->address + at->code_bytecode, (uint64_t)code->bytecode_size, 1};
    struct cpython_contents bytecode;
    uint64_t object = cpython_read_word(memory, trust, code->address + at->code_bytes);
    return locate_bytes(at, memory, trust, object, &bytecode) ? bytecode
                                                              : (struct cpython_contents){.width = 1};
}

// Hashes the length and the last bytes, where qualified names and paths differ.
static bool hash_contents(struct cpython_memory *memory, enum cpython_trust trust,
                          const struct cpython_contents *contents, uint64_t *hash)
{
    unsigned char end[HASHED_END];
    uint64_t size = contents->length * contents->width, taken = MIN(size, sizeof end);
    if (!memory->read(memory, trust, contents->address + size - taken, end, taken))
        return false;
    *hash = hash_bytes(hash_word(*hash, size), end, taken);
    return true;
}

// Whether the file name is like "<string>", and not like "<frozen os>".
static bool is_made_up_name(struct cpython_memory *memory, enum cpython_trust trust,
                            const struct cpython_contents *file)
{
    static const char frozen[] = "<frozen ";
    char start[sizeof frozen] = "";
    size_t size = MIN(file->length * file->width, strlen(frozen));
    return memory->read(memory, trust, file->address, start, size) && *start == '<' &&
           strcmp(start, frozen) != 0;
}

// Hashes the items of a tuple by their first bytes after the header. Those are a number's value, and a
// string's length and hash. None has no such bytes.
static uint64_t hash_items(const struct cpython_offsets *at, struct cpython_memory *memory, uint64_t tuple,
                           uint64_t hash)
{
    uint64_t count = cpython_read_word(memory, CPYTHON_OWN, tuple + at->object_size);
    for (uint64_t i = 0; i < MIN(count, HASHED_ITEMS); i++) {
        uint64_t item = cpython_read_word(memory, CPYTHON_OWN, tuple + at->tuple_items + i * sizeof item);
        uint64_t type = cpython_read_word(memory, CPYTHON_OWN, item + at->object_type);
        uint64_t flags = cpython_read_word(memory, CPYTHON_OWN, type + at->type_flags);
        if (cpython_read_word(memory, CPYTHON_OWN, type + at->type_size) <= at->object_size)
            continue;
        uint64_t first_word = cpython_read_word(memory, CPYTHON_OWN, item + at->object_size);
        hash = hash_word(hash, first_word);
        if (first_word && (flags & (CPYTHON_LONG_TYPE | CPYTHON_TEXT_TYPE)))
            hash =
                hash_word(hash, cpython_read_int(memory, CPYTHON_OWN, item + at->object_size + sizeof item));
    }
    return hash;
}

// Hashes the name of the class of a frame's first variable, which may hold anything.
static uint64_t hash_class_name(const struct cpython_offsets *at, struct cpython_memory *memory,
                                uint64_t frame, uint64_t hash)
{
    uint64_t self = cpython_read_word(memory, CPYTHON_OWN, frame + at->frame_locals);
    uint64_t type = cpython_read_word(memory, CPYTHON_SHARED, self + at->object_type);
    uint64_t name = cpython_read_word(memory, CPYTHON_SHARED, type + at->type_name);
    char copy[HASHED_END];
    if (!memory->read(memory, CPYTHON_SHARED, name, copy, sizeof copy))
        return hash;
    return hash_bytes(hash, copy, strnlen(copy, sizeof copy));
}

// Code objects that are made from one template have the same name, file and line table, and those that are
// made in turn have the same addresses. They differ in the names and constants that they use, or in the class
// that they were made for.
static uint64_t hash_dynamic_code(const struct cpython_offsets *at, struct cpython_memory *memory,
                                  const struct cpython_code *code, const struct cpython_contents *name,
                                  uint64_t hash)
{
    hash =
        hash_items(at, memory, cpython_read_word(memory, CPYTHON_OWN, code->address + at->code_names), hash);
    hash = hash_items(at, memory, cpython_read_word(memory, CPYTHON_OWN, code->address + at->code_constants),
                      hash);
    char start[2] = "";
    bool is_special_method = name->length > sizeof start &&
                             memory->read(memory, CPYTHON_OWN, name->address, start, sizeof start) &&
                             start[0] == '_' && start[1] == '_';
    return is_special_method && code->frame ? hash_class_name(at, memory, code->frame, hash) : hash;
}

uint64_t cpython_code_identity(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                               enum cpython_trust trust, const struct cpython_code *code)
{
    uint64_t hash = hash_word(code->address, code->version);
    hash = hash_word(hash, (uint32_t)code->first_line);
    hash = hash_word(hash, code->name);
    hash = hash_word(hash, code->file);
    hash = hash_word(hash, code->line_table);
    // Without a version, the addresses prove little: the allocator hands the same ones to the next
    // function that is compiled. The version is also 0 once its counter has run out.
    if (!code->version) {
        struct cpython_code_contents contents;
        bool is_readable = cpython_locate_contents(runtime, memory, trust, code, &contents) &&
                           hash_contents(memory, trust, &contents.name, &hash) &&
                           hash_contents(memory, trust, &contents.file, &hash) &&
                           hash_contents(memory, trust, &contents.line_table, &hash);
        if (!is_readable)
            return 0;
        if (runtime->offsets.code_constants && is_made_up_name(memory, trust, &contents.file))
            hash = hash_dynamic_code(&runtime->offsets, memory, code, &contents.name, hash);
    }
    return hash | 1;
}

// Leaves out what the interpreter changes as it specialises the code.
static uint64_t hash_instructions(const struct cpython_opcodes *opcodes, struct cpython_memory *memory,
                                  struct cpython_contents bytecode, uint64_t hash)
{
    uint8_t piece[256];
    for (uint64_t start = 0; start + CPYTHON_CODE_UNIT <= MIN(bytecode.length, HASHED_BYTECODE);) {
        size_t size = MIN(bytecode.length - start, sizeof piece), used = 0;
        if (!memory->read(memory, CPYTHON_OWN, bytecode.address + start, piece, size))
            break;
        while (used + CPYTHON_CODE_UNIT <= size) {
            struct cpython_instruction instruction;
            if (!cpython_decode_instruction(opcodes, piece + used, &instruction))
                return hash;
            hash = hash_word(hash, (uint64_t)instruction.opcode << 8 | instruction.argument);
            used += instruction.size;
        }
        start += used;
    }
    return hash;
}

uint64_t cpython_refine_identity(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                                 const struct cpython_code *code, uint64_t identity)
{
    const struct cpython_offsets *at = &runtime->offsets;
    const uint32_t tuples[] = {at->code_names, at->code_variables, at->code_constants};
    uint64_t hash = hash_mix(identity);
    for (size_t i = 0; i < COUNT_OF(tuples); i++)
        hash =
            hash_items(at, memory, cpython_read_word(memory, CPYTHON_OWN, code->address + tuples[i]), hash);
    const struct cpython_opcodes *opcodes = cpython_opcodes_find(runtime->minor);
    if (opcodes)
        hash = hash_instructions(opcodes, memory, cpython_locate_bytecode(runtime, memory, CPYTHON_OWN, code),
                                 hash);
    return hash | 1;
}
