// Parses a line of /proc/PID/maps.
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct maps_line {
    uint64_t start, end, offset, inode;
    bool is_code;
    const char *path; // in the line; "" for none
};

// Changes `text`, which is one line without its newline.
bool maps_parse_line(char *text, struct maps_line *out);
