#include "record/core/access.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "common/base/alloc.h"
#include "common/base/limits.h"
#include "common/base/proc.h"
#include "record/core/process.h"

// Rings may take a quarter of the address space. The rest is for libraries, their debug information and our
// tables.
enum { PARTS_OF_ADDRESS_SPACE = 4 };

// The seal keeps the program from truncating the file while we have it mapped.
static bool is_as_announced(uint64_t capacity, int memory_fd)
{
    struct stat status;
    int seals = fcntl(memory_fd, F_GET_SEALS);
    bool is_power_of_two = (capacity & (capacity - 1)) == 0;
    return capacity >= WIRE_RING_OFFSET && capacity <= WIRE_RING_CAPACITY && is_power_of_two && seals >= 0 &&
           seals & F_SEAL_SHRINK && fstat(memory_fd, &status) == 0 &&
           (uint64_t)status.st_size >= wire_memory_size(capacity);
}

static unsigned char *map(int memory_fd, uint64_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, memory_fd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static void end_turn(struct access_pool *pool)
{
    struct process *process = MOVE(pool->visited);
    if (process && process->access.maps_by_turns) {
        munmap(process->ring.data - WIRE_RING_OFFSET, wire_memory_size(process->ring.capacity));
        process->ring.data = NULL;
    }
    if (process && process->access.opens_by_turns) {
        drop_fd(&process->proc_fd);
        process->proc_fd = -1;
    }
}

void access_visit(struct process *process)
{
    struct access_pool *pool = &process->recording->access;
    if (pool->visited == process || !(process->access.maps_by_turns || process->access.opens_by_turns))
        return;
    end_turn(pool);
    if (process->access.maps_by_turns) {
        // With an old size of 0 this maps the same file again, so no descriptor has to be kept for it.
        unsigned char *memory =
            mremap(process->shared, 0, wire_memory_size(process->ring.capacity), MREMAP_MAYMOVE);
        if (memory == MAP_FAILED)
            alloc_fail();
        process->ring.data = memory + WIRE_RING_OFFSET;
    }
    if (process->access.opens_by_turns && !process->ended)
        process->proc_fd = proc_open(process->pid);
    pool->visited = process;
}

bool access_open(struct process *process, int memory_fd)
{
    struct access_pool *pool = &process->recording->access;
    uint64_t capacity = process->hello.ring_capacity;
    if (!is_as_announced(capacity, memory_fd))
        return false;
    uint64_t size = wire_memory_size(capacity);
    bool has_room = pool->mapped_bytes + size <= limits_address_space() / PARTS_OF_ADDRESS_SPACE;
    unsigned char *whole = has_room ? map(memory_fd, size) : NULL;
    process->shared = (struct wire_shared *)(whole ? whole : map(memory_fd, WIRE_RING_OFFSET));
    if (!process->shared) {
        limits_note_failure(errno);
        return false;
    }
    pool->mapped_bytes += whole ? size : 0;
    process->access.maps_by_turns = !whole;
    process->ring = (struct ring){.control = &process->shared->ring,
                                  .data = whole ? whole + WIRE_RING_OFFSET : NULL,
                                  .capacity = capacity};

    // Libraries need descriptors more urgently, so processes may use only half of those that the limit
    // allows.
    process->proc_fd = proc_open(process->pid);
    if (limits_descriptor_is_scarce(2 * process->proc_fd)) {
        close(process->proc_fd);
        process->proc_fd = -1;
        process->access.opens_by_turns = true;
    }
    access_visit(process);
    return true;
}

void access_close(struct process *process)
{
    struct access_pool *pool = &process->recording->access;
    if (pool->visited == process)
        end_turn(pool);
    uint64_t size = wire_memory_size(process->ring.capacity);
    pool->mapped_bytes -= process->access.maps_by_turns ? 0 : size;
    munmap(process->shared, process->access.maps_by_turns ? WIRE_RING_OFFSET : size);
    drop_fd(&process->proc_fd);
}
