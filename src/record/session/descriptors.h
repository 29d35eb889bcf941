// Closes the file descriptors that plait has inherited. It must not keep copies of the program's, since the
// reader of a pipe must see end-of-file when the program closes its end.
#pragma once

// Fills any of stdin, stdout and stderr that is closed, until the next exec, so that no file of
// plait's gets its number.
void descriptors_reserve_standard(void);
// Closes what plait inherited, but for stderr.
void descriptors_close_inherited(void);
void descriptors_close_all_but(int kept);
