// Measures which pages of a process's arenas (arenas.h) are resident, and has the changes counted.
//
// The page map is read in each round, as far as 2% of a core allows. A reading is made before the process's
// ring buffer is drained, and applied after that. By then the samples of the same time have come, and so has
// the news of any call that has outdated the reading.
//
// The agent, plait's library in the process, closes the gaps between readings: it reports the resident pages
// that a call is about to give back, and waits for a last reading before the process ends.
#pragma once
#include "common/wire/ring.h"
#include "record/memory/page_reading.h"
#include "store/file/ids.h"

struct process;

// The kernel's count of a process's lazily freed bytes. It is costly, and comes from footprint.h.
struct lazy_reading {
    int64_t time_ns;        // at which it began
    int64_t released_pages; // as in `struct arena_readings`, at that time
    int64_t bytes;
};

// All zeros at first, except for `applied_at_ns`. Times count from the start of the result.
struct arena_readings {
    // The last reading.
    bool is_pending; // it has yet to be applied
    bool has_checked_all;
    struct page_changes changes;
    int64_t read_at_ns, cpu_ns;

    int64_t applied_at_ns; // the time of the last reading that was applied
    int64_t paid_until_ns; // by then the budget will have covered the readings so far
    uint32_t count;
    uint32_t idle_count;   // of the readings since the process last ran
    int64_t leaving_at_ns; // when the process was about to exit or exec; or 0
    enum shared_pages shared_pages;

    page_set_vec releasing; // the pages that calls are about to give back
    // The resident pages of all calls that have begun to give pages back, and of those that have ended.
    int64_t releasing_pages, released_pages;
    struct lazy_reading lazy_reading; // has no time unless it has yet to be applied
    location_id lazy_marker;          // of the arena in which pages were last freed lazily
};

// These two surround a drain. If the second is left out, the reading is lost.
void arena_readings_read(struct process *process);
void arena_readings_apply(struct process *process);

// Takes the records of common/wire/arenas.h. Fails for a malformed one.
bool arena_readings_take_record(struct process *process, const struct ring_record *record);
void arena_readings_take_lazy(struct process *process, struct lazy_reading reading);
// A sample long after the process was about to leave shows that its exec has failed.
void arena_readings_see_sample(struct arena_readings *readings, int64_t time_ns);
void arena_readings_fini(struct arena_readings *readings);
