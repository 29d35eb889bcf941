// Completes what a result says about where its functions are at home: their libraries and their packages.
#pragma once
#include "store/read/result.h"

// For once all tables are loaded. It fills in what the file lacks from the paths that it has.
void function_homes_complete(struct result *result);
