// Lists the running processes that the viewer's web page offers to attach to.
#pragma once
#include "common/base/buffer.h"

// Appends a JSON array. It has other users' processes only if plait may trace them.
void process_list_describe(buffer *out);
