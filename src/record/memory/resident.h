// Records one process's resident size (RSS), and its "overlap": the part that is counted for other processes,
// which share those pages.
//
// The size is cheap to ask for, and is polled. A spike between two polls shows in the kernel's high-water
// mark, if it is higher than all before it. The overlap takes a costly reading of all pages, which is rare:
// see footprint_poller.h. Between readings, a page that might be shared counts as overlap, so the sum over
// processes errs downwards. plait's own memory in the process, which that shares with the recorder (the
// `plait record` process), is left out.
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct process;

// A process's pages, without those that it shares with the recorder.
struct resident_size {
    int64_t bytes;
    int64_t mapped_bytes; // the part that is files and shared memory
};

// All zeros at first.
struct resident {
    struct resident_size now;
    // The overlap and `mapped_bytes` as of the last costly reading.
    int64_t overlap_bytes, mapped_then_bytes;
    // As they were last written to the result.
    int64_t written_bytes, written_overlap_bytes, written_at_ns;
    bool has_written_overlap;
    int64_t highest_bytes; // of all polls and spikes
    int64_t polled_at_ns, cpu_then_ns;
};

// How much of the memory that it shares with the recorder is resident.
int64_t resident_our_bytes(const struct process *process);
// `statm` is the text of that file, and `our_bytes` what the process shares with the recorder.
struct resident_size resident_parse(const char *statm, int64_t our_bytes);
// Takes the result of a poll.
void resident_update(struct process *process, const char *statm);
// Writes what has changed. Without `may_overlap` all pages count as the process's own.
void resident_write(struct process *process, int64_t now_ns, bool may_overlap);
// Writes the high-water mark that plait's library in the process reported, if no poll has seen that much.
void resident_finish(struct process *process);
