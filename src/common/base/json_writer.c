#include "common/base/json_writer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/json_text.h"

static void push(struct json *json, char opener)
{
    if (json->depth == JSON_DEEPEST)
        abort();
    json->closers[json->depth++] = opener == '{' ? '}' : ']';
}

struct json json_resume(buffer *out, const char *open)
{
    struct json json = {.out = out, .needs_comma = true};
    for (; *open; open++)
        push(&json, *open);
    return json;
}

// Writes what goes before a key or a value.
static void separate(struct json *json, const char *comma)
{
    if (json->needs_comma)
        buffer_add_text(json->out, json->line_break ? "," : comma);
    if (json->line_break)
        buffer_add_text(json->out, json->line_break);
    json->needs_comma = false;
    json->line_break = NULL;
}

void json_begin_object(struct json *json)
{
    separate(json, ", ");
    buffer_add_text(json->out, "{");
    push(json, '{');
}

void json_begin_array(struct json *json)
{
    separate(json, json->has_spaced_arrays ? ", " : ",");
    buffer_add_text(json->out, "[");
    push(json, '[');
}

void json_end(struct json *json)
{
    if (!json->depth)
        abort();
    json->depth--;
    buffer_add(json->out, &json->closers[json->depth], 1);
    json->needs_comma = true;
    json->line_break = NULL;
}

struct json *json_key(struct json *json, const char *name)
{
    separate(json, ", ");
    json_add_string(json->out, name);
    buffer_add_text(json->out, ": ");
    return json;
}

void json_new_line(struct json *json, int indent)
{
    static const char *const line_breaks[] = {"\n", "\n ", "\n  "};
    json->line_break = line_breaks[indent < 2 ? indent : 2];
}

buffer *json_raw(struct json *json)
{
    separate(json, json->has_spaced_arrays ? ", " : ",");
    json->needs_comma = true;
    return json->out;
}

void json_string(struct json *json, const char *text)
{
    json_add_string(json_raw(json), text);
}

void json_integer(struct json *json, int64_t number)
{
    buffer_printf(json_raw(json), "%" PRId64, number);
}

void json_unsigned(struct json *json, uint64_t number)
{
    buffer_printf(json_raw(json), "%" PRIu64, number);
}

void json_double(struct json *json, double number)
{
    json_add_double(json_raw(json), number);
}

void json_bool(struct json *json, bool value)
{
    buffer_add_text(json_raw(json), value ? "true" : "false");
}

void json_null(struct json *json)
{
    buffer_add_text(json_raw(json), "null");
}
