// This process's ring to the recorder. A fork child drops its parent's and opens its own.
#pragma once
#include "wire/records.h"

// Makes the ring and hands it over. Without `forked` it reads the command line, which is not
// signal-safe; a fork child repeats its parent's.
bool channel_open(bool forked);
void channel_forget(void);

// False without a ring, and once the recorder has finished.
bool channel_is_open(void);
// As channel_is_open, and also finds out whether the recorder has been killed.
bool channel_is_heard(int64_t now_ns);

// The rest need an open channel. A full ring is counted as a loss.
struct wire_shared *channel_shared(void);
bool channel_reserve(enum wire_kind kind, size_t size, struct ring_record *out);
void channel_commit(const struct ring_record *record);

// Does nothing if the channel is closed.
bool channel_send(enum wire_kind kind, const void *payload, size_t size);
