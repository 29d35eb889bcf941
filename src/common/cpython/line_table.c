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

// Six bits to a byte, low bits first; the lowest bit of all is the sign.
static int64_t signed_varint(const struct cpython_line_table *table, size_t at)
{
    uint64_t value = 0;
    for (int shift = 0; at < table->size && shift < 36; at++, shift += 6) {
        value |= (uint64_t)(table->bytes[at] & 0x3f) << shift;
        if (!(table->bytes[at] & 0x40))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

// From 3.11: entries of several forms. Only the first byte of each has its top bit set.
static int64_t line_in_locations(const struct cpython_line_table *table, int32_t instruction)
{
    enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14 };
    int64_t line = table->first_line, end = 0;
    for (size_t i = 0; i < table->size && end <= instruction; i++) {
        uint8_t first = table->bytes[i];
        if (!(first & 0x80))
            continue;
        int form = first >> 3 & 15;
        end += ((first & 7) + INT64_C(1)) * 2;
        if (form == NO_COLUMNS || form == LONG)
            line += signed_varint(table, i + 1);
        else if (form >= ONE_LINE && form < NO_COLUMNS)
            line += form - ONE_LINE;
    }
    return line;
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
