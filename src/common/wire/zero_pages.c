#include "common/wire/zero_pages.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>

#include "common/base/numbers.h"
#include "common/base/system_call.h"
#include "common/wire/pagemap_scan.h"

// Most heap blocks have no zero pages, which a few probes show. The stride is prime, so that it does not fall
// in step with the rows of an array.
enum { PROBE_STRIDE = 13, PAGES_IN_A_CALL = 64, RUNS_IN_A_CALL = 32 };

// Many seccomp filters forbid move_pages, and some kill for it.
struct zero_pages zero_pages_of_process(pid_t pid, int pagemap_fd)
{
    bool is_filtered = SYSTEM_CALL(SYS_prctl, PR_GET_SECCOMP) > 0;
    return (struct zero_pages){.pid = pid, .pagemap_fd = pagemap_fd, .cannot_ask_nodes = is_filtered};
}

struct zero_pages zero_pages_of_self(void)
{
    return zero_pages_of_process(0, -1);
}

// Without a destination, move_pages only says on which NUMA node each page is, and EFAULT for a zero page.
// Some kernels say the same of an absent page, so only resident ones are asked about. Returns -1 on failure.
static int64_t count_by_nodes(pid_t pid, uint64_t first, uint64_t count, const unsigned char *is_resident,
                              uint64_t stride)
{
    uint64_t page_size = (uint64_t)getpagesize(), addresses[PAGES_IN_A_CALL], resident = 0;
    int nodes[PAGES_IN_A_CALL];
    int64_t found = 0;
    for (uint64_t i = 0; i < count;) {
        size_t asked = 0;
        for (; i < count && asked < PAGES_IN_A_CALL; i++)
            if (is_resident[i] & 1 && resident++ % stride == 0)
                addresses[asked++] = (first + i) * page_size;
        if (asked && SYSTEM_CALL(SYS_move_pages, pid, asked, addresses, NULL, nodes, 0) != 0)
            return -1;
        for (size_t answer = 0; answer < asked; answer++)
            found += nodes[answer] == -EFAULT;
    }
    return found;
}

// Returns -1 on failure.
static int64_t count_by_scan(int pagemap_fd, uint64_t first, uint64_t count)
{
    uint64_t page_size = (uint64_t)getpagesize(), bytes = 0;
    struct scan_run runs[RUNS_IN_A_CALL] = {0};
    struct scan_request request = {.size = sizeof request,
                                   .start = first * page_size,
                                   .end = (first + count) * page_size,
                                   .runs = (uint64_t)runs,
                                   .room = RUNS_IN_A_CALL,
                                   .required_kinds = SCAN_ZERO_PAGE,
                                   .returned_kinds = SCAN_ZERO_PAGE};
    for (long found = RUNS_IN_A_CALL; found == RUNS_IN_A_CALL && request.start < request.end;) {
        found = SYSTEM_CALL(SYS_ioctl, pagemap_fd, SCAN_PAGE_MAP, &request);
        if (found < 0)
            return -1;
        for (long i = 0; i < found; i++)
            bytes += runs[i].end - runs[i].start;
        request.start = request.walk_end;
    }
    return (int64_t)(bytes / page_size);
}

uint64_t zero_pages_count(struct zero_pages *pages, uint64_t first, uint64_t count,
                          const unsigned char *is_resident)
{
    int64_t found = -1;
    if (!pages->cannot_ask_nodes) {
        found = count_by_nodes(pages->pid, first, count, is_resident, PROBE_STRIDE);
        if (found > 0)
            found = count_by_nodes(pages->pid, first, count, is_resident, 1);
        pages->cannot_ask_nodes = found < 0;
    }
    if (found < 0 && !pages->cannot_scan) {
        if (!pages->pid && pages->pagemap_fd < 0)
            pages->pagemap_fd =
                (int)SYSTEM_CALL(SYS_openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
        found = count_by_scan(pages->pagemap_fd, first, count);
        pages->cannot_scan = found < 0;
    }
    return (uint64_t)MAX(found, 0);
}

void zero_pages_fini(struct zero_pages *pages)
{
    if (!pages->pid && pages->pagemap_fd >= 0)
        SYSTEM_CALL(SYS_close, pages->pagemap_fd);
}
