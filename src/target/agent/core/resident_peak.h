// Leaves the recorder the most that this process has had resident. The kernel forgets that as the process
// ends, which may be before the recorder's next poll. SIGNAL-SAFE.
#pragma once

// The channel must be open.
void resident_peak_report(void);
