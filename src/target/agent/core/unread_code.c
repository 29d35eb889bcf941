#include "target/agent/core/unread_code.h"

#include <string.h>

#include "common/wire/inject_start.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/pages.h"

enum { MOST_SPANS = 1 << 16 };

// The mappings of generated code, in the order of their addresses.
struct spans {
    size_t count;
    struct {
        uint64_t start, end;
    } at[MOST_SPANS];
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

// Only the last field of a line, which names the mapping, can have a slash or a bracket.
static bool is_generated(const char *line, size_t length)
{
    const char *path = memchr(line, '/', length), *label = memchr(line, '[', length);
    if (!path)
        return !label || !starts_with(label, "[v"); // [vdso] and [vsyscall] are the kernel's
    if (starts_with(path, "/memfd:"))
        return !starts_with(path, "/memfd:" INJECT_COPY_NAME);
    return starts_with(path, "/dev/");
}

// A program may exit from a signal handler, where strtoull is not safe.
static uint64_t parse_hex(const char *text)
{
    uint64_t number = 0;
    for (; (*text >= '0' && *text <= '9') || (*text >= 'a' && *text <= 'f'); text++)
        number = 16 * number + (uint64_t)(*text <= '9' ? *text - '0' : *text - 'a' + 10);
    return number;
}

// Returns NULL if there are none.
static struct spans *find_spans(const char *maps, size_t size)
{
    struct spans *spans = NULL;
    for (const char *line = maps; line < maps + size;) {
        const char *next_line = (const char *)memchr(line, '\n', (size_t)(maps + size - line)) + 1;
        if (is_generated(line, (size_t)(next_line - line))) {
            if (!spans)
                spans = pages_map(sizeof *spans, -1);
            if (!spans || spans->count == MOST_SPANS)
                break;
            spans->at[spans->count].start = parse_hex(line);
            spans->at[spans->count].end = parse_hex(strchr(line, '-') + 1);
            spans->count++;
        }
        line = next_line;
    }
    return spans;
}

static bool spans_hold(const struct spans *spans, uint64_t address)
{
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (address < spans->at[middle].start)
            high = middle;
        else if (address >= spans->at[middle].end)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

// Any word may be a register or a return address. One that only looks like it costs a needless short wait.
static bool points_into_spans(const struct ring_record *record, const void *spans)
{
    for (size_t offset = 0; offset + sizeof(uint64_t) <= record->size; offset += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)record->payload + offset, sizeof word);
        if (spans_hold(spans, word))
            return true;
    }
    return false;
}

void unread_code_wait(const char *maps, size_t size)
{
    struct spans *spans = find_spans(maps, size);
    if (!spans)
        return;
    channel_wait_until_read(points_into_spans, spans);
    pages_unmap(spans, sizeof *spans);
}
