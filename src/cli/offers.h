// What may come next on a command line, for a shell to complete.
#pragma once
#include "common/base/vec.h"

// `words` are those after "plait", and the last is the one being typed. Each line printed is a whole word,
// perhaps with a tab and its meaning; or :files, :folders, :results or :programs, which the shell finds.
void offers_print(const text_vec *words);
