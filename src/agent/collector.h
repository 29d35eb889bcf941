#pragma once
#include "wire/collector.h"

// The exported one, under a name that no other library can take over.
extern const struct collector collector_of_agent;
