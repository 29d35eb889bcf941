#include "common/cpython/line_table.h"

#include "common/cpython/traits.h"

// Up to 3.9: pairs of steps, in bytecode and then in lines, to where each new line starts.
// Before 3.6 lines only go forward, and their steps have no sign.
static int64_t line_in_starts(const struct cpython_line_table *table, int32_t instruction)
{
    int64_t line = table->first_line, start = 0;
    bool is_signed = cpython_has_trait(table->minor, CPYTHON_HAS_SIGNED_LINE_STEPS);
    for (size_t i = 0; i + 1 < table->size; i += 2) {
        start += table->bytes[i];
        if (start > instruction)
            break;
        line += is_signed ? (int8_t)table->bytes[i + 1] : table->bytes[i + 1];
    }
    return line;
}

// 3.10: pairs of a range's length and the step to its line.
static int64_t line_in_ranges(const struct cpython_line_table *table, int32_t instruction)
{
    enum { NO_LINE = -128 };
    int64_t line = table->first_line, end = 0;
    for (size_t i = 0; i + 1 < table->size && end <= instruction; i += 2) {
        end += table->bytes[i];
        if ((int8_t)table->bytes[i + 1] != NO_LINE)
            line += (int8_t)table->bytes[i + 1];
    }
    return line;
}

static int64_t next_byte(const struct cpython_line_table *table, size_t *at)
{
    return *at < table->size ? table->bytes[(*at)++] : 0;
}

// Six bits to a byte, low bits first.
static int64_t next_varint(const struct cpython_line_table *table, size_t *at)
{
    int64_t value = 0;
    for (int shift = 0; shift < 36; shift += 6) {
        int64_t byte = next_byte(table, at);
        value |= (byte & 0x3f) << shift;
        if (!(byte & 0x40))
            break;
    }
    return value;
}

// The lowest bit is the sign.
static int64_t next_signed_varint(const struct cpython_line_table *table, size_t *at)
{
    int64_t value = next_varint(table, at);
    return value & 1 ? -(value >> 1) : value >> 1;
}

// From 3.11: entries of several forms. Only the first byte of each has its top bit set.
bool cpython_next_span(const struct cpython_line_table *table, struct cpython_span *span)
{
    enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14 };
    size_t at = span->next_entry;
    while (at < table->size && !(table->bytes[at] & 0x80))
        at++;
    if (at >= table->size || !cpython_has_trait(table->minor, CPYTHON_HAS_LOCATION_TABLE))
        return false;
    uint8_t first = table->bytes[at++];
    int form = first >> 3 & 15;
    int64_t line = span->next_entry ? span->line : table->first_line;
    if (form == NO_COLUMNS || form == LONG)
        line += next_signed_varint(table, &(size_t){at});
    else if (form >= ONE_LINE && form < NO_COLUMNS)
        line += form - ONE_LINE;
    *span = (struct cpython_span){
        .instruction = span->next_instruction,
        .line = line,
        .end_line = line,
        .column = -1,
        .end_column = -1,
        .next_instruction = span->next_instruction + ((first & 7) + (size_t)1) * 2,
        .next_entry = at,
    };
    if (form < ONE_LINE) {
        int64_t columns = next_byte(table, &at);
        span->column = form << 3 | (columns >> 4 & 7);
        span->end_column = span->column + (columns & 15);
    } else if (form < NO_COLUMNS) {
        span->column = next_byte(table, &at);
        span->end_column = next_byte(table, &at);
    } else if (form == LONG) {
        next_signed_varint(table, &at);
        span->end_line += next_varint(table, &at);
        span->column = next_varint(table, &at) - 1;
        span->end_column = next_varint(table, &at) - 1;
    }
    return true;
}

static int64_t line_in_locations(const struct cpython_line_table *table, int32_t instruction)
{
    struct cpython_span span = {.line = table->first_line};
    while ((int64_t)span.next_instruction <= instruction && cpython_next_span(table, &span)) {
    }
    return span.line;
}

int32_t cpython_line_at(const struct cpython_line_table *table, int32_t instruction)
{
    int64_t line;
    if (cpython_has_trait(table->minor, CPYTHON_HAS_LOCATION_TABLE))
        line = line_in_locations(table, instruction);
    else if (cpython_has_trait(table->minor, CPYTHON_HAS_LINE_RANGES))
        line = line_in_ranges(table, instruction);
    else
        line = line_in_starts(table, instruction);
    // The prologue of a module is on line 0.
    return line > 0 && line <= INT32_MAX ? (int32_t)line : table->first_line;
}
