#include "launch/rank.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "launch/setting.h"

// Of the first that is set; or -1.
static int32_t first_number(char *const *environment, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *value = launch_variable(environment, names[i]);
        char *end = NULL;
        unsigned long long rank = value && *value ? strtoull(value, &end, 10) : 0;
        if (end && !*end && rank <= INT32_MAX)
            return (int32_t)rank;
    }
    return -1;
}

int32_t launch_rank(char *const *environment)
{
    // Innermost launcher first: torchrun under srun has both of their variables.
    static const char *const names[] = {"RANK",   "OMPI_COMM_WORLD_RANK", "PMIX_RANK",   "PMI_RANK",
                                        "PMI_ID", "PALS_RANKID",          "SLURM_PROCID"};
    return first_number(environment, names, COUNT_OF(names));
}

bool launch_is_one_of_many(char *const *environment)
{
    static const char *const sizes[] = {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                        "SLURM_STEP_NUM_TASKS"};
    int32_t rank = launch_rank(environment);
    return rank > 0 || (rank == 0 && first_number(environment, sizes, COUNT_OF(sizes)) > 1);
}
