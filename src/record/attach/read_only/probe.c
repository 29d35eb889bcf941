#include "record/attach/read_only/probe.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "common/base/system_call.h"
#include "common/base/text.h"

// The ring has room for one sample, so the kernel copies nothing more until the probe is started again.
enum { RING_SIZE = 64 << 10, STACK_ROOM = sizeof((struct probe_sample *)NULL)->stack };

// The kernel gives the registers in the order of its own numbers. These are their numbers in DWARF.
#if defined(__x86_64__)
#define WANTED_REGISTERS (((UINT64_C(1) << (PERF_REG_X86_IP + 1)) - 1) | UINT64_C(0xff) << PERF_REG_X86_R8)
static size_t dwarf_number(size_t place)
{
    static const uint8_t numbers[ARCH_REGISTERS] = {0, 3, 2,  1,  4,  5,  ARCH_FP, ARCH_SP, ARCH_PC,
                                                    8, 9, 10, 11, 12, 13, 14,      15};
    return numbers[place];
}
#else
#define WANTED_REGISTERS ((UINT64_C(1) << (PERF_REG_ARM64_PC + 1)) - 1)
static size_t dwarf_number(size_t place)
{
    return place;
}
#endif

// The start of a PERF_RECORD_SAMPLE. The stack follows, and then how much of it the kernel could copy.
struct sample_head {
    struct perf_event_header header;
    uint64_t count_ns;
    uint64_t abi;
    uint64_t registers[ARCH_REGISTERS];
    uint64_t stack_room;
};

static int open_event(pid_t tid, enum probe_reach reach)
{
    struct perf_event_attr event = {
        .size = sizeof event,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = PROBE_PERIOD_NS,
        .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = WANTED_REGISTERS,
        .sample_stack_user = STACK_ROOM,
        .wakeup_events = 1,
        .disabled = true,
        .exclude_kernel = reach == PROBE_USER_MODE,
        .exclude_hv = true,
    };
    return (int)SYSTEM_CALL(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

// Linux 6.16 and 6.17 can hang when they stop a clock event from inside its timer, as they do to throttle it.
// That happens above a rate which the kernel lowers by itself.
static bool could_hang_kernel(void)
{
    struct utsname system;
    if (uname(&system) != 0 ||
        !(text_starts_with(system.release, "6.16.") || text_starts_with(system.release, "6.17.")))
        return false;
    struct proc_text rate = proc_read(AT_FDCWD, "/proc/sys/kernel/perf_event_max_sample_rate");
    return (int64_t)proc_number(rate.text, 0) < 5 * SECOND / PROBE_PERIOD_NS / 4;
}

// The event that is tried stays open: the first one on a machine takes milliseconds, which no sample can
// spare.
enum probe_reach probe_find_reach(void)
{
    if (could_hang_kernel()) {
        errno = ERANGE;
        return PROBE_NOWHERE;
    }
    if (open_event(0, PROBE_BOTH_MODES) >= 0)
        return PROBE_BOTH_MODES;
    return open_event(0, PROBE_USER_MODE) >= 0 ? PROBE_USER_MODE : PROBE_NOWHERE;
}

static size_t mapped_size(void)
{
    return (size_t)getpagesize() + RING_SIZE;
}

bool probe_open(struct probe *probe, pid_t tid, enum probe_reach reach)
{
    int fd = open_event(tid, reach);
    if (fd < 0)
        return false;
    void *ring = mmap(NULL, mapped_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED) {
        close(fd);
        return false;
    }
    *probe = (struct probe){.ring = ring, .fd = fd};
    return true;
}

void probe_close(struct probe *probe)
{
    if (!probe->ring)
        return;
    munmap(probe->ring, mapped_size());
    close(probe->fd);
    *probe = (struct probe){0};
}

static uint64_t ring_head(const struct probe *probe)
{
    return __atomic_load_n(&probe->ring->data_head, __ATOMIC_ACQUIRE);
}

// PERF_EVENT_IOC_REFRESH would stop the event after one sample, but it hangs Linux 6.16 and 6.17.
void probe_start(struct probe *probe)
{
    ioctl(probe->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void probe_stop(struct probe *probe)
{
    ioctl(probe->fd, PERF_EVENT_IOC_DISABLE, 0);
    // Setting the period makes the next start begin a whole one.
    ioctl(probe->fd, PERF_EVENT_IOC_PERIOD, &(uint64_t){PROBE_PERIOD_NS});
    probe->count_before_ns += probe_run_ns(probe);
    __atomic_store_n(&probe->ring->data_tail, ring_head(probe), __ATOMIC_RELEASE);
    // The descriptor stays readable until it has been polled.
    poll(&(struct pollfd){probe->fd, POLLIN, 0}, 1, 0);
}

int64_t probe_run_ns(const struct probe *probe)
{
    int64_t count_ns;
    return read(probe->fd, &count_ns, sizeof count_ns) == sizeof count_ns ? count_ns - probe->count_before_ns
                                                                          : 0;
}

static void copy_from_ring(const struct probe *probe, uint64_t position, void *out, size_t size)
{
    const unsigned char *data = (const unsigned char *)probe->ring + getpagesize();
    size_t offset = position % RING_SIZE, before_end = MIN(size, RING_SIZE - offset);
    memcpy(out, data + offset, before_end);
    memcpy((unsigned char *)out + before_end, data, size - before_end);
}

bool probe_take(struct probe *probe, struct probe_sample *out)
{
    struct sample_head head;
    uint64_t position = probe->ring->data_tail, end = ring_head(probe);
    for (; position < end; position += head.header.size) {
        copy_from_ring(probe, position, &head, sizeof head);
        if (head.header.type == PERF_RECORD_SAMPLE && head.abi == PERF_SAMPLE_REGS_ABI_64)
            break;
    }
    if (position >= end)
        return false;
    for (size_t place = 0; place < ARCH_REGISTERS; place++)
        out->registers.value[dwarf_number(place)] = head.registers[place];
    out->after_ns = (int64_t)head.count_ns - probe->count_before_ns;
    uint64_t copied = 0;
    if (head.stack_room)
        copy_from_ring(probe, position + sizeof head + head.stack_room, &copied, sizeof copied);
    out->stack_size = MIN(copied, STACK_ROOM);
    copy_from_ring(probe, position + sizeof head, out->stack, out->stack_size);
    return true;
}
