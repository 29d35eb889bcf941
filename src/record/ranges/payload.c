#include "record/ranges/payload.h"

#include <math.h>

#include "common/base/cleanup.h"
#include "common/base/text.h"
#include "common/wire/nvtx_types.h"

enum { DEEPEST = 8, MOST_STEPS = 4 * WIRE_LARGEST_PAYLOAD };
// Each level of structure can have an array around it. The list of parts and an array of raw bytes add two
// more.
_Static_assert(2 * DEEPEST + 2 <= JSON_DEEPEST, "the writer can nest as deeply as a payload");
enum reading { UNKNOWN, SIGNED, UNSIGNED, REAL, BRAIN_FLOAT, CHARACTERS, HANDLE };

struct basic_type {
    enum reading reading;
    size_t size;
};

struct bytes {
    const unsigned char *at;
    size_t size;
};

// Where in the payload a value lies.
struct place {
    int depth;
    bool in_array;
    const struct wire_entry *entry;
    const char *name;
};

static struct basic_type basic_type_of(uint64_t type)
{
#define TYPE(name) [NVTX_PAYLOAD_ENTRY_TYPE_##name]
    static const struct basic_type types[] = {
        TYPE(CHAR) = {SIGNED, 1},
        TYPE(UCHAR) = {UNSIGNED, 1},
        TYPE(SHORT) = {SIGNED, 2},
        TYPE(USHORT) = {UNSIGNED, 2},
        TYPE(INT) = {SIGNED, 4},
        TYPE(UINT) = {UNSIGNED, 4},
        TYPE(LONG) = {SIGNED, 8},
        TYPE(ULONG) = {UNSIGNED, 8},
        TYPE(LONGLONG) = {SIGNED, 8},
        TYPE(ULONGLONG) = {UNSIGNED, 8},
        TYPE(INT8) = {SIGNED, 1},
        TYPE(UINT8) = {UNSIGNED, 1},
        TYPE(INT16) = {SIGNED, 2},
        TYPE(UINT16) = {UNSIGNED, 2},
        TYPE(INT32) = {SIGNED, 4},
        TYPE(UINT32) = {UNSIGNED, 4},
        TYPE(INT64) = {SIGNED, 8},
        TYPE(UINT64) = {UNSIGNED, 8},
        TYPE(FLOAT) = {REAL, 4},
        TYPE(DOUBLE) = {REAL, 8},
        TYPE(LONGDOUBLE) = {UNKNOWN, 16},
        TYPE(SIZE) = {UNSIGNED, 8},
        TYPE(ADDRESS) = {UNSIGNED, 8},
        TYPE(WCHAR) = {UNSIGNED, 4},
        TYPE(CHAR8) = {UNSIGNED, 1},
        TYPE(CHAR16) = {UNSIGNED, 2},
        TYPE(CHAR32) = {UNSIGNED, 4},
        TYPE(BYTE) = {UNSIGNED, 1},
        TYPE(INT128) = {UNKNOWN, 16},
        TYPE(UINT128) = {UNKNOWN, 16},
        TYPE(FLOAT16) = {REAL, 2},
        TYPE(FLOAT32) = {REAL, 4},
        TYPE(FLOAT64) = {REAL, 8},
        TYPE(FLOAT128) = {UNKNOWN, 16},
        TYPE(BF16) = {BRAIN_FLOAT, 2},
        TYPE(TF32) = {REAL, 4},

#ifdef NVTX_PAYLOAD_ENTRY_TYPE_RANGE_ID
        TYPE(RANGE_ID) = {UNSIGNED, 8},
#endif

        TYPE(CATEGORY) = {UNSIGNED, 4},
        TYPE(COLOR_ARGB) = {UNSIGNED, 4},
        TYPE(SCOPE_ID) = {UNSIGNED, 8},
        TYPE(PID_UINT32) = {UNSIGNED, 4},
        TYPE(PID_UINT64) = {UNSIGNED, 8},
        TYPE(TID_UINT32) = {UNSIGNED, 4},
        TYPE(TID_UINT64) = {UNSIGNED, 8},
        TYPE(CSTRING) = {CHARACTERS, 1},
        TYPE(CSTRING_UTF8) = {CHARACTERS, 1},
        TYPE(CSTRING_UTF16) = {CHARACTERS, 2},
        TYPE(CSTRING_UTF32) = {CHARACTERS, 4},
        TYPE(NVTX_REGISTERED_STRING_HANDLE) = {HANDLE, 8},
    };
#undef TYPE
    return type < COUNT_OF(types) ? types[type] : (struct basic_type){0};
}

// The bytes from that offset on; none if it lies beyond the end.
static struct bytes bytes_from(struct bytes bytes, uint64_t offset)
{
    return offset <= bytes.size ? (struct bytes){bytes.at + offset, bytes.size - offset}
                                : (struct bytes){bytes.at, 0};
}

static uint64_t read_unsigned(struct bytes bytes, size_t size)
{
    uint64_t value = 0;
    if (size <= MIN(bytes.size, sizeof value))
        memcpy(&value, bytes.at, size);
    return value;
}

static double real_of(struct basic_type type, uint64_t bits)
{
    if (type.size == 8)
        return double_from_bits(bits);
    if (type.size == 2 && type.reading == REAL) { // IEEE half precision
        int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
        double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                                     : ldexp(fraction + (exponent ? 1024 : 0), MAX(exponent, 1) - 25);
        return bits >> 15 ? -size : size;
    }
    uint32_t word = (uint32_t)(type.reading == BRAIN_FLOAT ? bits << 16 : bits);
    float value;
    memcpy(&value, &word, sizeof value);
    return value;
}

static void add_text(struct payload_decoder *decoder, const char *text, struct place place)
{
    json_string(&decoder->writer, text);
    if (place.entry && place.entry->flags & NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE && !decoder->message.count)
        buffer_add_text(&decoder->message, text);
}

// This and the other add_ functions write one JSON value, and return how many bytes of the payload it took.
// `length` is in characters; with 0 the text runs to its NUL.
static size_t add_characters(struct payload_decoder *decoder, size_t width, struct bytes bytes,
                             uint64_t length, struct place place)
{
    SCOPED(drop_vec) buffer text = {0};
    size_t room = bytes.size / width, count = 0;
    for (size_t most = MIN(length ? length : room, room); count < most; count++) {
        uint32_t character = (uint32_t)read_unsigned(bytes_from(bytes, count * width), width);
        if (!character)
            break;
        if (width == 1)
            buffer_add(&text, bytes.at + count, 1);
        else
            text_add_character(&text, character > 0x10ffff ? 0xfffd : character);
    }
    decoder->steps += count;
    add_text(decoder, buffer_text(&text), place);
    return MIN(length ? length : count + 1, room) * width;
}

static size_t add_basic(struct payload_decoder *decoder, struct basic_type type, struct bytes bytes,
                        struct place place)
{
    uint64_t bits = read_unsigned(bytes, type.size);
    struct payload_number number = {PAYLOAD_NONE, (int64_t)bits, type.size, place.entry, place.name};
    if (type.reading == UNKNOWN || type.size > bytes.size) {
        json_null(&decoder->writer);
    } else if (type.reading == HANDLE) {
        add_text(decoder, label_table_string(decoder->labels, bits), place);
    } else if (type.reading == SIGNED) {
        number.type = PAYLOAD_SIGNED;
        number.bits = (int64_t)(bits << (64 - 8 * type.size)) >> (64 - 8 * type.size);
        json_integer(&decoder->writer, number.bits);
    } else if (type.reading == UNSIGNED) {
        number.type = PAYLOAD_UNSIGNED;
        json_unsigned(&decoder->writer, bits);
    } else {
        number.type = PAYLOAD_DOUBLE;
        number.bits = (int64_t)double_to_bits(real_of(type, bits));
        json_double(&decoder->writer, real_of(type, bits));
    }
    if (number.type && !place.in_array)
        vec_push(&decoder->numbers, number);
    return MIN(type.size, bytes.size);
}

static const struct wire_schema *find_schema(const struct payload_decoder *decoder, uint64_t id,
                                             size_t *entry_count)
{
    struct interned record = definitions_find(decoder->definitions, DEFINED_SCHEMA, decoder->domain, id);
    *entry_count = record.bytes ? MIN((record.size - sizeof(struct wire_schema)) / sizeof(struct wire_entry),
                                      WIRE_MOST_ENTRIES)
                                : 0;
    return record.bytes;
}

// Whether the entry is a pointer or an offset. `detail` is NVTX's arrayOrUnionDetail: an array's length, or
// the index of the entry that has it.
static bool is_indirect(const struct wire_entry *entry)
{
    return entry->flags & (NVTX_PAYLOAD_ENTRY_FLAG_POINTER | NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE |
                           NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE) ||
           (basic_type_of(entry->type).reading == CHARACTERS && !entry->detail &&
            !(entry->flags & NVTX_PAYLOAD_ENTRY_FLAG_IS_ARRAY));
}

static size_t alignment_of(struct payload_decoder *decoder, const struct wire_entry *entry, int depth)
{
    size_t count, alignment = is_indirect(entry) ? sizeof(void *) : MAX(basic_type_of(entry->type).size, 1);
    const struct wire_schema *schema = find_schema(decoder, entry->type, &count);
    for (size_t i = 0; schema && i < count && depth < DEEPEST && decoder->steps++ < MOST_STEPS; i++) {
        size_t member_alignment =
            alignment_of(decoder, (const struct wire_entry *)(schema + 1) + i, depth + 1);
        alignment = MAX(alignment, member_alignment);
    }
    return alignment;
}

static size_t add_value(struct payload_decoder *decoder, uint64_t type, struct bytes bytes,
                        struct place place);

static size_t add_array(struct payload_decoder *decoder, uint64_t type, struct bytes bytes, uint64_t length,
                        bool ends_at_zero, struct place place)
{
    size_t taken = 0, size = basic_type_of(type).size;
    place.in_array = true;
    json_begin_array(&decoder->writer);
    for (uint64_t i = 0; i < length && taken < bytes.size && decoder->steps < MOST_STEPS; i++) {
        if (ends_at_zero && !read_unsigned(bytes_from(bytes, taken), size)) {
            taken += size;
            break;
        }
        taken += add_value(decoder, type, bytes_from(bytes, taken), place);
    }
    json_end(&decoder->writer);
    return taken;
}

// `values` has the integers of the entries before it.
static size_t add_entry(struct payload_decoder *decoder, struct bytes bytes, const uint64_t *values,
                        struct place place)
{
    const struct wire_entry *entry = place.entry;
    uint64_t array = NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_TYPE(entry->flags);
    uint64_t length = array == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_INDEX
                          ? values[entry->detail % WIRE_MOST_ENTRIES]
                          : entry->detail;
    bool ends_at_zero = array == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED;
    struct basic_type basic = basic_type_of(entry->type);
    if (is_indirect(entry) || array == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_PAYLOAD_INDEX)
        return add_basic(decoder, (struct basic_type){UNKNOWN, sizeof(void *)}, bytes, place);
    if (basic.reading == CHARACTERS)
        return add_characters(decoder, basic.size, bytes, ends_at_zero ? 0 : length, place);
    if (array)
        return add_array(decoder, entry->type, bytes, ends_at_zero ? UINT64_MAX : length, ends_at_zero,
                         place);
    return add_value(decoder, entry->type, bytes, place);
}

// Decodes a hidden entry for its size and its message, and takes back the JSON that this wrote.
static size_t skip_entry(struct payload_decoder *decoder, struct bytes bytes, const uint64_t *values,
                         struct place place)
{
    struct json writer_before = decoder->writer;
    size_t length_before = decoder->json.count;
    size_t taken = add_entry(decoder, bytes, values, place);
    decoder->writer = writer_before;
    decoder->json.count = length_before;
    decoder->json.at[length_before] = '\0';
    return taken;
}

static size_t add_structure(struct payload_decoder *decoder, const struct wire_schema *schema, size_t count,
                            struct bytes bytes, struct place place)
{
    const struct wire_entry *entries = (const struct wire_entry *)(schema + 1);
    uint64_t values[WIRE_MOST_ENTRIES] = {0};
    bool hidden[WIRE_MOST_ENTRIES] = {0};
    size_t shown = 0, offset = 0;
    for (size_t i = 0; i < count; i++) {
        hidden[i] |= (entries[i].flags & NVTX_PAYLOAD_ENTRY_FLAG_HIDE) != 0;
        if (NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_TYPE(entries[i].flags) ==
                NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_INDEX &&
            entries[i].detail < i)
            hidden[entries[i].detail] = true;
    }
    for (size_t i = 0; i < count; i++)
        shown += !hidden[i];

    if (shown != 1)
        json_begin_object(&decoder->writer);
    for (size_t i = 0; i < count; i++) {
        const struct wire_entry *entry = &entries[i];
        size_t alignment = alignment_of(decoder, entry, place.depth);
        if (schema->alignment && !(schema->alignment & (schema->alignment - 1)))
            alignment = MIN(alignment, schema->alignment);
        offset = MIN(entry->offset || i == 0 ? entry->offset : round_up(offset, alignment), bytes.size);
        values[i] = read_unsigned(bytes_from(bytes, offset), basic_type_of(entry->type).size);
        if (shown > 1 && !hidden[i])
            json_key(&decoder->writer, entry->name);
        struct place inner = {place.depth + 1, place.in_array || hidden[i], entry,
                              !*place.name && shown > 1 ? entry->name : place.name};
        offset += hidden[i] ? skip_entry(decoder, bytes_from(bytes, offset), values, inner)
                            : add_entry(decoder, bytes_from(bytes, offset), values, inner);
    }
    if (shown != 1)
        json_end(&decoder->writer);
    return MIN(MAX(offset, schema->static_size), bytes.size);
}

static size_t add_value(struct payload_decoder *decoder, uint64_t type, struct bytes bytes,
                        struct place place)
{
    size_t count;
    struct basic_type basic = basic_type_of(type);
    const struct wire_schema *schema = basic.size ? NULL : find_schema(decoder, type, &count);
    if (schema && schema->type <= NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC && place.depth < DEEPEST &&
        decoder->steps++ < MOST_STEPS)
        return add_structure(decoder, schema, count, bytes, place);
    decoder->steps++;
    if (type == NVTX_TYPE_PAYLOAD_SCHEMA_RAW)
        return add_array(decoder, NVTX_PAYLOAD_ENTRY_TYPE_BYTE, bytes, UINT64_MAX, false, place);
    return basic.reading == CHARACTERS ? add_characters(decoder, basic.size, bytes, 0, place)
                                       : add_basic(decoder, basic, bytes, place);
}

static void begin_json(struct payload_decoder *decoder)
{
    decoder->writer = (struct json){.out = &decoder->json, .has_spaced_arrays = true};
}

size_t payload_decode(struct payload_decoder *decoder, uint64_t schema, const unsigned char *bytes,
                      size_t size)
{
    begin_json(decoder);
    return add_value(decoder, schema, (struct bytes){bytes, size}, (struct place){.name = ""});
}

// Returns the contents of the next part, and moves `rest` past it. The contents are empty if no part is left.
static struct bytes next_part(struct bytes *rest, uint64_t *schema)
{
    struct wire_part part = {0};
    if (rest->size >= sizeof part)
        memcpy(&part, rest->at, sizeof part);
    struct bytes contents = bytes_from(*rest, sizeof part);
    *rest = bytes_from(contents, part.size);
    *schema = part.schema;
    return (struct bytes){contents.at, MIN(part.size, contents.size)};
}

void payload_decode_parts(struct payload_decoder *decoder, uint64_t count, const unsigned char *bytes,
                          size_t size)
{
    struct bytes rest = {bytes, size};
    bool is_list = count != 1 || size < sizeof(struct wire_part);
    begin_json(decoder);
    if (is_list)
        json_begin_array(&decoder->writer);
    for (uint64_t i = 0, schema; i < count && rest.size >= sizeof(struct wire_part); i++) {
        struct bytes part = next_part(&rest, &schema);
        add_value(decoder, schema, part, (struct place){.name = ""});
    }
    if (is_list)
        json_end(&decoder->writer);
}

void payload_decode_key_and_values(struct payload_decoder *decoder, const unsigned char *bytes, size_t size)
{
    uint64_t schema;
    struct bytes rest = {bytes, size}, key = next_part(&rest, &schema), values = next_part(&rest, &schema);
    struct basic_type type = basic_type_of(schema);
    buffer_add(&decoder->message, key.at, strnlen((const char *)key.at, key.size));
    begin_json(decoder);
    if (type.size && type.reading != CHARACTERS && values.size != type.size)
        add_array(decoder, schema, values, UINT64_MAX, false, (struct place){.name = ""});
    else
        add_value(decoder, schema, values, (struct place){.name = ""});
}

void payload_decoder_fini(struct payload_decoder *decoder)
{
    vec_fini(&decoder->json);
    vec_fini(&decoder->message);
    vec_fini(&decoder->numbers);
}
