#include "target/agent/ranges/payload_parts.h"

#include <errno.h>
#include <string.h>

#include "common/base/numbers.h"
#include "common/wire/nvtx_types.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/safe_read.h"

enum { MOST_PARTS = 16, SIZE_GUESS = 1024 };

// A caller may leave it to the tool to work the size out, from a schema that only the recorder has.
static size_t size_of(const nvtxPayloadData_t *part)
{
    if (!part->payload)
        return 0;
    return part->size == SIZE_MAX ? SIZE_GUESS : MIN(part->size, WIRE_LARGEST_PAYLOAD);
}

size_t payload_parts_size(const void *parts, uint64_t count)
{
    size_t size = 1;
    for (uint64_t i = 0; i < MIN(count, MOST_PARTS); i++)
        size += sizeof(struct wire_part) + size_of((const nvtxPayloadData_t *)parts + i);
    return size;
}

uint64_t payload_parts_copy(const void *parts, uint64_t count, char *out, size_t room)
{
    int target_errno = errno;
    uint64_t copied = 0;
    bool cut = false;
    for (const nvtxPayloadData_t *part = parts; copied < MIN(count, MOST_PARTS); part++, copied++) {
        struct wire_part header = {part->schemaId, size_of(part)};
        if (sizeof header + header.size > room)
            break;
        if (part->size == SIZE_MAX)
            header.size = safe_read_prefix((uint64_t)part->payload, out + sizeof header, header.size);
        else if (header.size)
            memcpy(out + sizeof header, part->payload, header.size);
        cut |= part->payload && part->size != SIZE_MAX && header.size < part->size;
        memcpy(out, &header, sizeof header);
        out += sizeof header + header.size;
        room -= sizeof header + header.size;
    }
    if (cut || copied < count)
        channel_count_warning(WIRE_PAYLOAD_CUT);
    errno = target_errno;
    return copied;
}
