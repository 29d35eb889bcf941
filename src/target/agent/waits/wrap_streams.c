// Wrappers of stdio's calls, whose reads and writes stay inside libc. A call that its stream's buffer can
// serve is not timed. Those for a single character have no wrapper, since even that test would slow them.
//
// The letters `a` to `f` are a call's arguments, in order.
#include <stdio.h>

#include "target/agent/waits/wrap_timed.h"

// A stream in memory has no descriptor.
static inline bool has_descriptor(long address)
{
    return address && ((const FILE *)address)->_fileno >= 0;
}

// These read the stream without its lock, so their answers are only hints.
static inline bool lacks_bytes(long address, size_t size)
{
    const FILE *stream = (const FILE *)address;
    return has_descriptor(address) && (size_t)(stream->_IO_read_end - stream->_IO_read_ptr) < size;
}

static inline bool lacks_room(long address, size_t size)
{
    const FILE *stream = (const FILE *)address;
    return has_descriptor(address) && stream->_IO_write_end - stream->_IO_write_ptr < (ptrdiff_t)size;
}

// Searching the buffer for the line's end would double the work. A longer line than this may go untimed.
static inline bool may_lack_line(long address)
{
    enum { USUAL_LINE = 256 };
    return lacks_bytes(address, USUAL_LINE);
}

#define ON_STREAM(name, stream, when) \
    TIMED_IF(name, when, DESCRIPTOR_TARGET(((const FILE *)(stream))->_fileno))
#define READ(name, size, count, stream) \
    ON_STREAM(name, stream, lacks_bytes(stream, (size_t)(size) * (size_t)(count)))
#define WRITE(name) ON_STREAM(name, d, lacks_room(d, (size_t)b *(size_t)c))
#define READ_LINE(name, stream) ON_STREAM(name, stream, may_lack_line(stream))
#define ALWAYS(name) ON_STREAM(name, a, has_descriptor(a))

// clang-format off
READ(fread, b, c, d) READ(fread_unlocked, b, c, d) READ(__fread_chk, c, d, e) READ(__fread_unlocked_chk, c, d, e)
READ_LINE(fgets, c) READ_LINE(fgets_unlocked, c) READ_LINE(__fgets_chk, d) READ_LINE(__fgets_unlocked_chk, d)
READ_LINE(getline, c) READ_LINE(getdelim, d) READ_LINE(__getdelim, d)
WRITE(fwrite) WRITE(fwrite_unlocked)
ALWAYS(fflush) ALWAYS(fflush_unlocked)
// getc_unlocked is inlined, and calls this when the buffer is empty.
ALWAYS(__uflow)
TIMED_WITH_USER_WORK(pclose, ON(WIRE_ON_CHILD))
