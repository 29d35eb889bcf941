// Tells the recorder (the plait process) this process's peak resident size. The kernel forgets that as the
// process ends, which may be before the recorder's next poll. SIGNAL-SAFE.
#pragma once

// The channel must be open.
void resident_peak_report(void);
