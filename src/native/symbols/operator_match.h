// The part of source_match.h that compares the operators in a text with the instructions of a code object.
//
// It goes by logical lines. Each instruction for an operator must find that operator in the text: within its
// own columns from Python 3.11, and before that anywhere in its line. Each operator of the text must be found
// so, unless the compiler may have left it out or given it to another code object.
#pragma once
#include "native/symbols/source_match.h"

bool operators_match_code(const char *text, const struct code_traces *code);
