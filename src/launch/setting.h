// How a new program gets the agent: two environment variables, which are added as it is exec'd and
// which the agent takes out again before the program can see them.
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#define LAUNCH_VARIABLE "PLAIT_AGENT"

struct launch_setting {
    uint64_t socket_id;
    uint64_t token; // unlike the socket's name, hidden from other users
    uint64_t interval_ns;
    uint64_t follow_children;
    uint64_t recorder_pid, recorder_uid;
    const char *agent_path;     // inside `entry`; has no space or colon
    char entry[PATH_MAX + 128]; // all of the above, as NAME=value
};

// Completes a setting whose numbers are filled in.
void launch_setting_compose(struct launch_setting *setting, const char *agent_path);
// Reads the setting and removes our variables from `environment`, in place. Fails if there is none.
bool launch_setting_take(char **environment, struct launch_setting *out);
// SIGNAL-SAFE. Returns the length of the address.
socklen_t launch_socket_address(const struct launch_setting *setting, struct sockaddr_un *out);

// SIGNAL-SAFE. The value of a variable, or NULL. Accepts a NULL environment.
char *launch_variable(char *const *environment, const char *name);
// SIGNAL-SAFE. The pointers' worth of room that launch_environment needs.
size_t launch_environment_room(const struct launch_setting *setting, char *const *environment);
// SIGNAL-SAFE. Builds a copy of `environment` with our variables in `room`.
void launch_environment(const struct launch_setting *setting, char *const *environment, char **room);
