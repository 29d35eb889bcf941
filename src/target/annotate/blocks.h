// Keeps a list of the NVTX ranges that `with` blocks and decorated calls have pushed on this thread.
// Generators and greenlets can leave such a block while later ones are open. NVTX would then pop the wrong
// range, so plait is told the right one, through `collector`, its table of calls beyond NVTX (NULL outside
// plait).
#pragma once
#include "target/annotate/annotate.h"

// After a push, with the depth that the tool returned. `owner` is only ever compared.
void blocks_enter(const void *owner, nvtxDomainHandle_t domain, int depth);
// Returns whether it has popped the range, which it does only if that was not the innermost.
bool blocks_leave(const void *owner, nvtxDomainHandle_t domain);
