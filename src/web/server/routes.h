// What the viewer's server answers to each path, once a request has been admitted. Only a POST changes
// anything.
#pragma once
#include "web/server/result_list.h"
#include "web/server/run.h"

// The state that all requests share.
struct site {
    struct result_list *results;
    struct run *run;               // the recording that the page controls; NULL for a read-only viewer
    const char *read_only_because; // a sentence for the page to show; or NULL
};

struct request {
    bool is_post;
    const char *path; // what follows the secret token that begins every URL's path
    request_parameters parameters;
    buffer body;
};

struct response {
    unsigned status;
    const char *type;
    buffer body;
};

// Any thread may call.
void routes_answer(const struct site *site, const struct request *request, struct response *out);
// Makes the response a JSON object with the member "error".
void routes_refuse(struct response *out, unsigned status, const char *message);
