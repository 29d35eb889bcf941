#include "common/preload/setting.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/numbers.h"

#define PRELOAD "LD_PRELOAD"

static char *const *find_entry(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return environment;
    return NULL;
}

char *launch_variable(char *const *environment, const char *name)
{
    char *const *entry = find_entry(environment, name);
    return entry ? *entry + strlen(name) + 1 : NULL;
}

static void remove_variable(char **environment, const char *name)
{
    for (char **entry = (char **)find_entry(environment, name); entry && *entry; entry++)
        entry[0] = entry[1];
}

static size_t options_size(const struct launch_setting *setting)
{
    const char *end = setting->options;
    while (*end)
        end += strlen(end) + 1;
    return (size_t)(end - setting->options);
}

bool launch_setting_add_option(struct launch_setting *setting, enum launch_option kind, const char *text)
{
    size_t size = options_size(setting);
    if (size + strlen(text) + 3 > sizeof setting->options)
        return false;
    setting->options[size] = (char)kind;
    stpcpy(setting->options + size + 1, text);
    return true;
}

const char *launch_next_option(const struct launch_setting *setting, enum launch_option kind,
                               const char *previous)
{
    const char *option = previous ? previous + strlen(previous) + 1 : setting->options;
    while (*option && *option != (char)kind)
        option += strlen(option) + 1;
    return *option ? option + 1 : NULL;
}

#define NUMBERS_OF(setting) \
    { \
        &(setting)->socket_id, &(setting)->token, &(setting)->interval_ns, &(setting)->follow_children, \
            &(setting)->recorder_pid, &(setting)->recorder_uid, &(setting)->use_counter, \
            &(setting)->records_waits, &(setting)->only_for_pools, &(setting)->memory_interval, \
            &(setting)->program_pid \
    }

bool launch_has_option(const struct launch_setting *setting, enum launch_option kind, const char *text)
{
    const char *option = launch_next_option(setting, kind, NULL);
    while (option && strcmp(option, text) != 0)
        option = launch_next_option(setting, kind, option);
    return option != NULL;
}

// Each byte of the options is written as two letters, so that any text is safe in the variable.
void launch_setting_compose(struct launch_setting *setting, const char *agent_path)
{
    uint64_t *const numbers[] = NUMBERS_OF(setting);
    char *next = stpcpy(setting->entry, LAUNCH_VARIABLE "="), *end = setting->entry + sizeof setting->entry;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        next += snprintf(next, (size_t)(end - next), "%" PRIx64 ",", *numbers[i]);
    for (size_t i = 0, size = options_size(setting); i < size; i++) {
        *next++ = (char)('a' + ((unsigned char)setting->options[i] >> 4));
        *next++ = (char)('a' + (setting->options[i] & 15));
    }
    snprintf(next, (size_t)(end - next), ",%s", agent_path);
    setting->agent_path = next + 1;
}

// launch_environment put the agent first in LD_PRELOAD. A colon follows it only if the user had set that
// variable, even to nothing.
static void remove_preload(char **environment, const char *agent_path)
{
    char *value = launch_variable(environment, PRELOAD);
    char *ours = value ? strstr(value, agent_path) : NULL;
    if (!ours)
        return;
    char *rest = ours + strlen(agent_path);
    if (ours == value && !*rest)
        remove_variable(environment, PRELOAD);
    else if (*rest)
        memmove(ours, rest + 1, strlen(rest + 1) + 1);
    else
        ours[-1] = '\0';
}

bool launch_setting_take(char **environment, struct launch_setting *out)
{
    char *const *entry = find_entry(environment, LAUNCH_VARIABLE);
    if (!entry || strlen(*entry) >= sizeof out->entry)
        return false;
    memcpy(out->entry, *entry, strlen(*entry) + 1);
    uint64_t *const numbers[] = NUMBERS_OF(out);
    char *next = out->entry + sizeof LAUNCH_VARIABLE;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        *numbers[i] = strtoull(next, &next, 16);
        if (*next++ != ',')
            return false;
    }
    for (size_t i = 0; next[0] >= 'a' && next[1] >= 'a' && i + 2 < sizeof out->options; next += 2)
        out->options[i++] = (char)((next[0] - 'a') << 4 | (next[1] - 'a'));
    if (*next++ != ',')
        return false;
    out->agent_path = next;
    remove_variable(environment, LAUNCH_VARIABLE);
    remove_preload(environment, out->agent_path);
    return true;
}

static char *add_hex(char *out, uint64_t number, int digits)
{
    while (digits-- > 0)
        *out++ = "0123456789abcdef"[number >> 4 * digits & 15];
    return out;
}

socklen_t launch_socket_address(const struct launch_setting *setting, struct sockaddr_un *out)
{
    // An abstract name: there is no file to clean up, or to lose behind a chroot.
    *out = (struct sockaddr_un){.sun_family = AF_UNIX, .sun_path = "\0plait-"};
    char *end = add_hex(out->sun_path + sizeof "plait-", setting->socket_id, 16);
    return (socklen_t)(end - (char *)out);
}

socklen_t launch_socket_file(const struct launch_setting *setting, struct sockaddr_un *out)
{
    *out = (struct sockaddr_un){.sun_family = AF_UNIX, .sun_path = LAUNCH_SOCKET_FILE_PREFIX};
    char *end = add_hex(out->sun_path + strlen(LAUNCH_SOCKET_FILE_PREFIX), setting->recorder_pid, 8);
    *end++ = '-';
    add_hex(end, setting->socket_id, 16);
    return sizeof *out;
}

static size_t count_entries(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return count;
}

size_t launch_environment_room(const struct launch_setting *setting, char *const *environment)
{
    const char *theirs = launch_variable(environment, PRELOAD);
    size_t text = sizeof PRELOAD "=:" + strlen(setting->agent_path) + (theirs ? strlen(theirs) : 0);
    return count_entries(environment) + 3 + text / sizeof(char *) + 1;
}

void launch_environment(const struct launch_setting *setting, char *const *environment, char **room)
{
    size_t count = count_entries(environment);
    for (size_t i = 0; i < count; i++)
        room[i] = environment[i];
    char *preload = (char *)(room + count + 3);
    char *end = stpcpy(stpcpy(preload, PRELOAD "="), setting->agent_path);
    char *const *theirs = find_entry(environment, PRELOAD);
    if (theirs)
        stpcpy(stpcpy(end, ":"), *theirs + sizeof PRELOAD);
    if (theirs)
        room[theirs - environment] = preload;
    else
        room[count++] = preload;
    room[count++] = (char *)setting->entry;
    room[count] = NULL;
}
