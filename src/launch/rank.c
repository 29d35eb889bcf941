#include "launch/rank.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "launch/setting.h"

// Results store these numbers. Kubernetes' operators set RANK for a node, and torchrun both for a process.
static const struct {
    const char *rank, *only_with;
    bool may_be_alone; // it is also set outside any job
} sources[] = {
    {"RANK", "LOCAL_RANK", true}, {"RANK", NULL, true},         {"OMPI_COMM_WORLD_RANK", NULL, false},
    {"PMIX_RANK", NULL, false},   {"PMI_RANK", NULL, false},    {"PMI_ID", NULL, false},
    {"PALS_RANKID", NULL, false}, {"SLURM_PROCID", NULL, true},
};

// Or -1.
static int32_t number_in(char *const *environment, const char *name)
{
    const char *value = launch_variable(environment, name);
    char *end = NULL;
    unsigned long long number = value && *value ? strtoull(value, &end, 10) : 0;
    return end && !*end && number <= INT32_MAX ? (int32_t)number : -1;
}

int32_t launch_rank_source(char *const *environment)
{
    for (int32_t i = 0; i < (int32_t)COUNT_OF(sources); i++)
        if (number_in(environment, sources[i].rank) >= 0 &&
            (!sources[i].only_with || launch_variable(environment, sources[i].only_with)))
            return i;
    return -1;
}

int32_t launch_rank(char *const *environment)
{
    int32_t source = launch_rank_source(environment);
    return source < 0 ? -1 : number_in(environment, sources[source].rank);
}

int32_t launch_job_size(char *const *environment)
{
    static const char *const names[] = {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                        "SLURM_STEP_NUM_TASKS"};
    int32_t size = -1;
    for (size_t i = 0; i < COUNT_OF(names) && size < 0; i++)
        size = number_in(environment, names[i]);
    return size;
}

bool launch_is_one_of_many(char *const *environment)
{
    int32_t rank = launch_rank(environment), size = launch_job_size(environment);
    return rank > 0 ||
           (rank == 0 && (size < 0 ? !sources[launch_rank_source(environment)].may_be_alone : size > 1));
}
