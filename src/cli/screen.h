// The whole terminal, for a command that redraws it and reads single keys.
#pragma once
#include <termios.h>

#include "common/base/buffer.h"

struct screen {
    struct termios before;
    bool is_taken;
};

// Switches to the terminal's alternate screen, and makes keys arrive at once and without an echo.
void screen_take(struct screen *screen);
// Leaves the terminal as it was found.
void screen_give_back(struct screen *screen);
size_t screen_height(void);
// Shows as many lines of `text` as fit above `last_line`, which has no newline.
void screen_show(const char *text, const char *last_line);
