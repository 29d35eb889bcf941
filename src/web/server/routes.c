#include "web/server/routes.h"

#include <string.h>

#include "common/base/json_writer.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "web/api/about.h"
#include "web/api/files.h"
#include "web/server/process_list.h"

#define JSON "application/json"
#define VIEWS "api/views/"

enum {
    OK = 200,
    BAD_REQUEST = 400,
    FORBIDDEN = 403,
    NOT_FOUND = 404,
    WRONG_METHOD = 405,
    UNPROCESSABLE = 422
};

typedef bool handler(const struct site *site, const struct request *request, buffer *out, struct error *err);

static bool get_site(const struct site *site, const struct request *request, buffer *out, struct error *err)
{
    (void)request, (void)err;
    SCOPED(drop_memory) char *folder = getcwd(NULL, 0);
    struct json *json = &(struct json){.out = out};
    json_begin_object(json);
    json_bool(json_key(json, "can_record"), site->run != NULL);
    json_string(json_key(json, "folder"), folder && site->run ? folder : "");
    json_string(json_key(json, "read_only_because"), site->run ? "" : site->read_only_because);
    about_list_views(json_key(json, "views"));
    result_list_write(site->results, json_key(json, "results"));
    json_end(json);
    return true;
}

static bool get_view(const struct site *site, const struct request *request, buffer *out, struct error *err)
{
    return result_list_answer(site->results, request->path + strlen(VIEWS), &request->parameters, out, err);
}

static bool get_command_line(const struct site *site, const struct request *request, buffer *out,
                             struct error *err)
{
    (void)site, (void)err;
    SCOPED(configuration_fini) struct configuration configuration = {0};
    SCOPED(drop_vec) buffer line = {0};
    struct error problem = {0}; // a form that is being filled in is no failure
    if (configuration_parse(&configuration, &request->parameters, &problem))
        configuration_add_command_line(&configuration, &line);
    struct json *json = &(struct json){.out = out};
    json_begin_object(json);
    json_string(json_key(json, "command_line"), buffer_text(&line));
    json_string(json_key(json, "problem"), problem.message);
    json_end(json);
    return true;
}

static bool get_processes(const struct site *site, const struct request *request, buffer *out,
                          struct error *err)
{
    (void)site, (void)request, (void)err;
    process_list_describe(out);
    return true;
}

static bool get_run(const struct site *site, const struct request *request, buffer *out, struct error *err)
{
    (void)request, (void)err;
    run_describe(site->run, out);
    return true;
}

static bool post_start(const struct site *site, const struct request *request, buffer *out, struct error *err)
{
    return run_start(site->run, &request->parameters, err) && get_run(site, request, out, err);
}

static bool post_steer(const struct site *site, const struct request *request, buffer *out, struct error *err)
{
    return run_steer(site->run, text_file_name(request->path), err) && get_run(site, request, out, err);
}

static bool get_configurations(const struct site *site, const struct request *request, buffer *out,
                               struct error *err)
{
    (void)site, (void)request, (void)err;
    configuration_load_saved(out);
    return true;
}

static bool post_configurations(const struct site *site, const struct request *request, buffer *out,
                                struct error *err)
{
    const buffer *body = &request->body;
    if (body->count < 2 || body->at[0] != '[' || body->at[body->count - 1] != ']')
        return error_wrong_call(err, "the configurations must be a JSON array");
    return configuration_save(body, err) && get_configurations(site, request, out, err);
}

static const struct route {
    const char *pattern;
    handler *get, *post;
    bool records; // it is about recording, so a read-only viewer refuses it
} routes[] = {
    {"api/site", get_site, NULL, false},
    {VIEWS "*", get_view, NULL, false},
    {"api/command-line", get_command_line, NULL, true},
    {"api/configurations", get_configurations, post_configurations, true},
    {"api/processes", get_processes, NULL, true},
    {"api/run", get_run, NULL, true},
    {"api/run/start", NULL, post_start, true},
    {"api/run/pause", NULL, post_steer, true},
    {"api/run/resume", NULL, post_steer, true},
    {"api/run/stop", NULL, post_steer, true},
};

void routes_refuse(struct response *out, unsigned status, const char *message)
{
    *out = (struct response){status, JSON, out->body};
    out->body.count = 0;
    struct json *json = &(struct json){.out = &out->body};
    json_begin_object(json);
    json_string(json_key(json, "error"), message);
    json_end(json);
    buffer_add_text(&out->body, "\n");
}

static void answer_with_file(const struct request *request, struct response *out)
{
    const struct viewer_file *file = viewer_file_find(*request->path ? request->path : "index.html");
    if (!file || request->is_post) {
        routes_refuse(out, file ? WRONG_METHOD : NOT_FOUND,
                      file ? "that takes GET" : "there is no such page");
        return;
    }
    if (text_ends_with(file->name, ".js"))
        out->type = "text/javascript; charset=utf-8";
    else if (text_ends_with(file->name, ".css"))
        out->type = "text/css; charset=utf-8";
    else
        out->type = "text/html; charset=utf-8";
    buffer_add_text(&out->body, file->text);
}

void routes_answer(const struct site *site, const struct request *request, struct response *out)
{
    *out = (struct response){.status = OK, .type = JSON};
    const struct route *route = routes;
    while (route < routes + COUNT_OF(routes) && !text_matches(route->pattern, request->path))
        route++;
    if (route == routes + COUNT_OF(routes)) {
        answer_with_file(request, out);
        return;
    }
    handler *handle = request->is_post ? route->post : route->get;
    struct error err = {0};
    if (route->records && !site->run)
        routes_refuse(out, FORBIDDEN, "this viewer is read-only");
    else if (!handle)
        routes_refuse(out, WRONG_METHOD, request->is_post ? "that takes GET" : "that takes POST");
    else if (!handle(site, request, &out->body, &err))
        routes_refuse(out, err.wrong_call ? BAD_REQUEST : UNPROCESSABLE, err.message);
}
