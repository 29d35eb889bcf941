#include "common/preload/rank.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/numbers.h"
#include "common/preload/ancestor.h"
#include "common/preload/setting.h"

// A companion is a further variable that must be present for the launcher to be recognised.
enum variable { RANK, SIZE, COMPANION, VARIABLE_COUNT };
enum { MOST_DAEMONS = 3, MOST_ANCESTORS = 32 };

// The launchers that can give a rank. Result files store the index of a row. If a launcher sets the variables
// of several rows, the first row counts. Kubernetes' operators set RANK for a node, and torchrun also sets
// LOCAL_RANK for a process.
static const struct source {
    const char *variables[VARIABLE_COUNT];
    bool may_be_alone; // its variables are also set outside any job
    // The programs that start this launcher's ranks. Such a daemon is sent the environment for its ranks, so
    // its own environment does not show what they inherited.
    const char *daemons[MOST_DAEMONS];
} sources[] = {
    {{"RANK", "WORLD_SIZE", "LOCAL_RANK"}, .may_be_alone = true},
    {{"RANK", "WORLD_SIZE"}, .may_be_alone = true},
    {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, .daemons = {"orted", "prted"}},
    {{"PMIX_RANK"}, .daemons = {"orted", "prted"}},
    {{"PMI_RANK", "PMI_SIZE"}, .daemons = {"hydra_pmi_proxy"}},
    {{"PMI_ID"}, .daemons = {"hydra_pmi_proxy"}},
    {{"PALS_RANKID"}, .daemons = {"palsd"}},
    {{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}, .may_be_alone = true, .daemons = {"slurmstepd"}},
};

enum { SOURCE_COUNT = COUNT_OF(sources) };

// A set of sources has one bit for each.
typedef unsigned source_set;

static const char *value_of(char *const *environment, int source, enum variable variable)
{
    const char *name = sources[source].variables[variable];
    return name ? launch_variable(environment, name) : NULL;
}

// The variable's value as a number, or -1 if it is absent or no number.
static int32_t number_of(char *const *environment, int source, enum variable variable)
{
    const char *value = value_of(environment, source, variable);
    char *end = NULL;
    unsigned long long number = value && *value ? strtoull(value, &end, 10) : 0;
    return end && !*end && number <= INT32_MAX ? (int32_t)number : -1;
}

// A launcher that starts a single rank tells none apart, so it gives way to one that starts several.
static source_set find_candidates(char *const *environment)
{
    source_set present = 0, of_one = 0, of_several = 0;
    for (int source = 0; source < SOURCE_COUNT; source++) {
        if (number_of(environment, source, RANK) < 0 ||
            (sources[source].variables[COMPANION] && !value_of(environment, source, COMPANION)))
            continue;
        int32_t size = number_of(environment, source, SIZE);
        present |= 1U << source;
        if (size == 1)
            of_one |= 1U << source;
        if (size > 1)
            of_several |= 1U << source;
    }
    return of_one && of_several ? of_several : present;
}

// Slurm's daemon starts batch scripts too, which are no ranks.
static source_set find_set_by_daemon(char *const *environment, const char *program)
{
    source_set found = 0;
    for (int source = 0; source < SOURCE_COUNT; source++) {
        bool is_rank = !sources[source].may_be_alone || number_of(environment, source, SIZE) > 1;
        for (int i = 0; i < MOST_DAEMONS && sources[source].daemons[i]; i++)
            if (is_rank && strcmp(program, sources[source].daemons[i]) == 0)
                found |= 1U << source;
    }
    return found;
}

struct comparison {
    char *const *environment;
    bool has_variables;
    bool is_inherited[SOURCE_COUNT][VARIABLE_COUNT];
};

static void compare_entry(void *context, char *entry)
{
    struct comparison *comparison = context;
    char *const theirs[] = {entry, NULL};
    comparison->has_variables |= strchr(entry, '=') != NULL;
    for (int source = 0; source < SOURCE_COUNT; source++) {
        for (enum variable variable = RANK; variable < VARIABLE_COUNT; variable++) {
            const char *their_value = value_of(theirs, source, variable);
            const char *our_value = their_value ? value_of(comparison->environment, source, variable) : NULL;
            comparison->is_inherited[source][variable] |= our_value && strcmp(our_value, their_value) == 0;
        }
    }
}

// The sources of which the ancestor lacked a variable, or had another value. None if its environment cannot
// be read, or has been overwritten with a title by setproctitle.
static source_set find_changed_since(char *const *environment, pid_t ancestor)
{
    struct comparison comparison = {.environment = environment};
    ancestor_each_variable(ancestor, compare_entry, &comparison);
    if (!comparison.has_variables)
        return 0;
    source_set changed = 0;
    for (int source = 0; source < SOURCE_COUNT; source++)
        for (enum variable variable = RANK; variable < VARIABLE_COUNT; variable++)
            if (value_of(environment, source, variable) && !comparison.is_inherited[source][variable])
                changed |= 1U << source;
    return changed;
}

static source_set find_innermost(char *const *environment, source_set candidates, pid_t parent)
{
    struct ancestor ancestor = {.parent = parent};
    for (int steps = 0; steps < MOST_ANCESTORS; steps++) {
        pid_t pid = ancestor.parent;
        if (!ancestor_read(pid, &ancestor))
            break;
        source_set found = candidates & find_set_by_daemon(environment, ancestor.name);
        if (!found)
            found = candidates & find_changed_since(environment, pid);
        if (found)
            return found;
    }
    return candidates;
}

struct launch_place launch_find_place(char *const *environment, pid_t parent)
{
    struct launch_place place = {-1, -1, -1};
    source_set chosen = find_candidates(environment);
    bool has_several = (chosen & (chosen - 1)) != 0;
    if (has_several)
        chosen = find_innermost(environment, chosen, parent);
    for (int source = 0; source < SOURCE_COUNT; source++) {
        if (!(chosen & 1U << source))
            continue;
        if (place.source < 0)
            place = (struct launch_place){number_of(environment, source, RANK), source, -1};
        if (place.size < 0)
            place.size = number_of(environment, source, SIZE);
    }
    return place;
}

int32_t launch_rank(char *const *environment)
{
    return launch_find_place(environment, getppid()).rank;
}

int32_t launch_rank_source(char *const *environment)
{
    return launch_find_place(environment, getppid()).source;
}

int32_t launch_job_size(char *const *environment)
{
    return launch_find_place(environment, getppid()).size;
}

bool launch_is_one_of_many(char *const *environment)
{
    struct launch_place place = launch_find_place(environment, getppid());
    if (place.rank != 0)
        return place.rank > 0;
    return place.size < 0 ? !sources[place.source].may_be_alone : place.size > 1;
}
