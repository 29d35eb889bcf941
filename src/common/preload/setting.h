// The "setting" is what the agent, plait's preloaded library, must know: how to reach the recorder (the plait
// process that writes the result), and what to record. It travels in two environment variables. They are
// added as a program is exec'd, and the agent takes them out again before the program can see them.
#pragma once
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#define LAUNCH_VARIABLE "PLAIT_AGENT"
#define LAUNCH_NVTX_VARIABLE "NVTX_INJECTION64_PATH"
#define LAUNCH_ITT_VARIABLE "INTEL_LIBITTNOTIFY64"
#define LAUNCH_JIT_VARIABLE "INTEL_JIT_PROFILER64"
#define LAUNCH_SOCKET_FILE_PREFIX "/dev/shm/plait-"

enum { LAUNCH_OPTIONS_ROOM = 4096 };

// The options that carry a text, such as the name of an NVTX domain. Each may be given several times. The
// letter is stored before the text.
enum launch_option {
    LAUNCH_OPTION_DOMAIN = 'd',
    LAUNCH_OPTION_EXCLUDED_DOMAIN = 'x',
    LAUNCH_OPTION_RANGE_FUNCTION = 'f',
    LAUNCH_OPTION_EXCLUDED_PROGRAM = 'p',
    LAUNCH_OPTION_JIT_ENTRY = 'j', // the path of libplait-jit.so
};

struct launch_setting {
    uint64_t socket_id;
    uint64_t token;       // a secret that the agent shows the recorder; the socket's name is public
    uint64_t interval_ns; // CPU time between samples
    uint64_t follow_children;
    uint64_t recorder_pid, recorder_uid;
    uint64_t program_pid; // of the process that plait started; or 0
    uint64_t use_counter; // time NVTX ranges by the processor's counter, not by CLOCK_MONOTONIC
    uint64_t records_waits;
    uint64_t only_for_pools;           // the waits serve only to find the callers of thread pools
    uint64_t memory_interval;          // bytes between sampled allocations; 0 unless allocations are recorded
    char options[LAUNCH_OPTIONS_ROOM]; // texts that each end in a NUL; an empty one is the last
    const char *agent_path;            // inside `entry`; has no space or colon
    char entry[PATH_MAX + 2 * LAUNCH_OPTIONS_ROOM + 256]; // all of the above, as NAME=value
};

// Fails if there is no room.
bool launch_setting_add_option(struct launch_setting *setting, enum launch_option kind, const char *text);
// SIGNAL-SAFE. The text of the next option of this kind after `previous`, which is NULL at first.
const char *launch_next_option(const struct launch_setting *setting, enum launch_option kind,
                               const char *previous);
// SIGNAL-SAFE.
bool launch_has_option(const struct launch_setting *setting, enum launch_option kind, const char *text);
// Completes a setting whose numbers are filled in.
void launch_setting_compose(struct launch_setting *setting, const char *agent_path);
// Reads the setting and removes our variables from `environment`, in place. Fails if there is none.
bool launch_setting_take(char **environment, struct launch_setting *out);
// SIGNAL-SAFE. Sets `out` to the address of the recorder's socket, and returns its length.
socklen_t launch_socket_address(const struct launch_setting *setting, struct sockaddr_un *out);
// SIGNAL-SAFE. The same for a second socket, which is a file and so can be reached from any network
// namespace. Its name is the prefix, the recorder's pid in hex, a dash and the socket's id.
socklen_t launch_socket_file(const struct launch_setting *setting, struct sockaddr_un *out);

// SIGNAL-SAFE. The value of a variable, or NULL. Accepts a NULL environment.
char *launch_variable(char *const *environment, const char *name);
// SIGNAL-SAFE. How much room launch_environment needs, counted in pointers.
size_t launch_environment_room(const struct launch_setting *setting, char *const *environment);
// SIGNAL-SAFE. Builds a copy of `environment` with our variables in `room`.
void launch_environment(const struct launch_setting *setting, char *const *environment, char **room);
