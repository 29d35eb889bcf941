// Writes NVTX ranges and marks as rows of the SQL table NVTX_EVENTS, which scripts for Nsight Systems read.
#pragma once
#include "analysis/sql/inserts.h"
#include "store/read/result.h"

#define NSIGHT_EVENT_COLUMNS \
    "start INTEGER NOT NULL, end INTEGER, eventType INTEGER NOT NULL, rangeId INTEGER, category INTEGER, " \
    "color INTEGER, text TEXT, globalTid INTEGER, endGlobalTid INTEGER, textId INTEGER, domainId INTEGER, " \
    "uint64Value INTEGER, int64Value INTEGER, doubleValue REAL, uint32Value INTEGER, int32Value INTEGER, " \
    "floatValue REAL, jsonTextId INTEGER, jsonText TEXT, binaryData TEXT"

// All zeros at first, but for the first three fields.
struct nsight {
    struct result *result;
    struct inserts *events, *strings;
    struct interner texts, domains;
    struct idmap announced; // by process and domain: whether its DOMAIN_CREATE row has been written
    int64_t range_ids;
};

void nsight_add_range(struct nsight *nsight, const struct range_event *range);
void nsight_fini(struct nsight *nsight);
