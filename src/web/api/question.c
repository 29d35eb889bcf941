#include "web/api/question.h"

#include <string.h>

#include "common/base/numbers.h"
#include "common/base/units.h"

const char *question_get(const question *asked, const char *name)
{
    const char *value = NULL;
    vec_each (parameter, asked)
        value = strcmp(parameter->name, name) == 0 ? parameter->value : value;
    return value && *value ? value : NULL;
}

bool question_get_count(const question *asked, const char *name, int64_t most, int64_t *out,
                        struct error *err)
{
    const char *text = question_get(asked, name);
    if (text && !units_parse_count(text, name, 1, out, err))
        return false;
    *out = MIN(*out, most);
    return true;
}
