#include "output/export/outlet.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/base/numbers.h"

enum { PIECE = 64 << 10 };                               // bytes that are written at once
enum { GZIP_WINDOW = 16 + MAX_WBITS, MEMORY_LEVEL = 8 }; // the 16 asks zlib for gzip's header

static void write_all(struct outlet *outlet, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !outlet->failure;) {
        ssize_t written = write(outlet->fd, (const char *)bytes + done, size - done);
        outlet->failure = written < 0 && errno != EINTR ? errno : 0;
        done += (size_t)MAX(written, 0);
    }
}

static void write_compressed(struct outlet *outlet, int flush)
{
    z_stream *gzip = &outlet->gzip;
    unsigned char packed[PIECE];
    gzip->next_in = (unsigned char *)outlet->pending.at;
    gzip->avail_in = (unsigned)outlet->pending.count;
    for (bool has_more = true; has_more && !outlet->failure; has_more = gzip->avail_out == 0) {
        gzip->next_out = packed;
        gzip->avail_out = sizeof packed;
        deflate(gzip, flush);
        write_all(outlet, packed, sizeof packed - gzip->avail_out);
    }
}

static void write_pending(struct outlet *outlet, int flush)
{
    if (outlet->is_gzip)
        write_compressed(outlet, flush);
    else
        write_all(outlet, outlet->pending.at, outlet->pending.count);
    outlet->pending.count = 0;
}

void outlet_use_gzip(struct outlet *outlet)
{
    outlet->is_gzip = deflateInit2(&outlet->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
                                   MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK;
    outlet->failure = outlet->is_gzip ? 0 : ENOMEM;
}

void outlet_flow(struct outlet *outlet)
{
    if (outlet->pending.count >= PIECE)
        write_pending(outlet, Z_NO_FLUSH);
}

bool outlet_finish(struct outlet *outlet, struct error *err)
{
    write_pending(outlet, Z_FINISH);
    return !outlet->failure || error_set(err, "%s", strerror(outlet->failure));
}

void outlet_fini(struct outlet *outlet)
{
    if (outlet->is_gzip)
        deflateEnd(&outlet->gzip);
    vec_fini(&outlet->pending);
}
