#include "web/api/request.h"

#include <string.h>

#include "common/base/numbers.h"
#include "common/base/units.h"

const char *request_get(const request_parameters *parameters, const char *name)
{
    const char *value = NULL;
    vec_each (parameter, parameters)
        if (strcmp(parameter->name, name) == 0)
            value = parameter->value;
    return value && *value ? value : NULL;
}

bool request_get_count(const request_parameters *parameters, const char *name, int64_t most, int64_t *out,
                       struct error *err)
{
    const char *text = request_get(parameters, name);
    if (text && !units_parse_count(text, name, 1, out, err))
        return false;
    *out = MIN(*out, most);
    return true;
}
