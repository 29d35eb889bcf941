// Finds the functions that --function names.
#pragma once
#include "analysis/engine/selection.h"

// Sets `*chosen`, which the caller frees, to a flag for each function of the result. The name may
// have wildcards. If no function has it, the last part of a qualified name will do: "step" for
// "Trainer.step". --file narrows the choice. Fails if there is no such function.
MUST_USE bool function_choice(const struct selection *selection, bool **chosen, struct error *err);
