// Keeps plait from holding what belongs to the program: a pipe must reach its end when the program
// closes it.
#pragma once

// Fills any of stdin, stdout and stderr that is closed, until the next exec, so that no file of
// plait's gets its number.
void descriptors_reserve_standard(void);
// Closes what plait inherited, but for stderr.
void descriptors_let_go(void);
void descriptors_close_all_but(int kept);
