#include "cli/screen.h"

#include <sys/ioctl.h>

#include "cli/destination.h"

// TAKE selects the alternate screen, and turns off the cursor and wrapping. GIVE_BACK undoes that, after
// clearing the line, for a console that has only one screen.
#define TAKE "\033[?1049h\033[?25l\033[?7l"
#define GIVE_BACK "\r\033[2K\033[?7h\033[?25h\033[?1049l"
enum { USUAL_HEIGHT = 24 };

static void print(const buffer *bytes)
{
    struct error unheard;
    if (!destination_write_fd(STDOUT_FILENO, bytes, &unheard)) // a terminal that is gone sends SIGHUP
        return;
}

void screen_take(struct screen *screen)
{
    if (screen->is_taken || tcgetattr(STDIN_FILENO, &screen->before) != 0)
        return;
    struct termios keys = screen->before;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    screen->is_taken = true;
    print(&(buffer){TAKE, sizeof TAKE - 1, 0});
}

void screen_give_back(struct screen *screen)
{
    if (!screen->is_taken)
        return;
    screen->is_taken = false;
    print(&(buffer){GIVE_BACK, sizeof GIVE_BACK - 1, 0});
    tcsetattr(STDIN_FILENO, TCSANOW, &screen->before);
}

size_t screen_height(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row ? size.ws_row : USUAL_HEIGHT;
}

void screen_show(const char *text, const char *last_line)
{
    SCOPED(drop_vec) buffer out = {0};
    size_t height = screen_height();
    for (size_t row = 1; row < height; row++) {
        size_t length = strcspn(text, "\n");
        buffer_printf(&out, "\033[%zuH\033[2K%.*s", row, (int)length, text);
        text += length + (text[length] != '\0');
    }
    buffer_printf(&out, "\033[%zuH\033[2K%s", height, last_line);
    print(&out);
}
