#include "launch/rank.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "launch/setting.h"

int32_t launch_rank(char *const *environment)
{
    // Innermost launcher first: torchrun under srun has both of their variables.
    static const char *const names[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "SLURM_PROCID"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = launch_variable(environment, names[i]);
        char *end = NULL;
        unsigned long long rank = value && *value ? strtoull(value, &end, 10) : 0;
        if (end && !*end && rank <= INT32_MAX)
            return (int32_t)rank;
    }
    return -1;
}
