// The channel is this process's connection to the recorder (the plait process): shared memory that holds a
// ring buffer of records (the "ring"), counters and flags (`wire_shared`), and the tables described below. A
// fork child drops its parent's channel and opens its own.
#pragma once
#include <sys/types.h>

#include "common/wire/records.h"

// Makes the ring and hands it over. Without `forked_from` it reads the command line, which is not
// signal-safe; a fork child repeats its parent's.
bool channel_open(pid_t forked_from);
void channel_forget(void);

// False without a ring, and once the recorder has finished.
bool channel_is_open(void);
// As channel_is_open, and also finds out whether the recorder has been killed.
bool channel_has_live_recorder(int64_t now_ns);

// The rest need an open channel. A full ring is counted as a loss.
struct wire_shared *channel_shared(void);
bool channel_reserve(enum wire_kind kind, size_t size, struct ring_record *out);
void channel_commit(const struct ring_record *record);

// Does nothing if the channel is closed.
bool channel_send(enum wire_kind kind, const void *payload, size_t size);

// These three are for records that must not be lost, and may not be used in a signal handler. They leave half
// of the ring to samples, and wait for room. After a second without progress they fail, and do so at once
// until the recorder moves again. They accept a closed channel, count no loss and keep errno.
bool channel_wait_for_room(void);
bool channel_reserve_blocking(enum wire_kind kind, size_t size, struct ring_record *out);
bool channel_send_blocking(enum wire_kind kind, const void *header, size_t header_size, const void *rest,
                           size_t rest_size);
// Waits until the recorder has read all records so far for which `matters` holds. Gives up if it is gone, or
// has made no progress for some seconds.
void channel_wait_until_read(bool (*matters)(const struct ring_record *record, const void *context),
                             const void *context);
// Counts a misuse of an API or a limit that was reached, so that the user gets a warning.
void channel_count_warning(enum wire_oddity oddity);

// The table of stack unwinding rules that the recorder has derived from the program's unwind information.
struct wire_rules channel_rules(void);
// The place in which a thread shows the recorder the blocking call that it is in. NULL if there are too few.
struct wire_wait_slot *channel_wait_slot(uint32_t index);

// A "block" is a shared buffer in which one thread logs its NVTX pushes and pops. This takes a free one and
// returns its number, or WIRE_NO_BLOCK. The recorder frees a block that has been announced in the ring.
uint32_t channel_take_block(struct wire_block **out);
// Waits until the recorder has read some of the ring, and so freed the blocks that threads have finished
// with.
void channel_wait_for_blocks(void);
void channel_return_block(uint32_t number);
