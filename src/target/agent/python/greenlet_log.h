// Keeps the log of new greenlets that common/wire/greenlets.h describes. It stands before the allocator that
// greenlet's module imports, and before no other module's calls. That is never undone.
#pragma once
#include <link.h>
#include <stdbool.h>

// Not signal-safe. `module` is greenlet's, and `is_late` means that it may have made greenlets already.
void greenlet_log_start(const struct dl_phdr_info *module, bool is_late);
// Call this after a start from inside greenlet, which may just have allocated the program's first greenlet.
void greenlet_log_add_unfinished(void);
// Tells a new recorder where the log is, if there is one.
void greenlet_log_announce(void);
