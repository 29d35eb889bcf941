#include "target/agent/core/unread_code.h"

#include <stdlib.h>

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

static bool line_has(const char *line, size_t length, const char *text)
{
    return memmem(line, length, text, strlen(text)) != NULL;
}

static bool is_generated(const char *line, size_t length)
{
    if (line_has(line, length, " /memfd:"))
        return !line_has(line, length, INJECT_COPY_NAME);
    bool has_file = line_has(line, length, " /") && !line_has(line, length, " /dev/");
    bool is_from_kernel = line_has(line, length, " [v"); // [vdso] and [vsyscall]
    return !has_file && !is_from_kernel;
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
            char *dash;
            spans->at[spans->count].start = strtoull(line, &dash, 16);
            spans->at[spans->count].end = strtoull(dash + 1, NULL, 16);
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
