// What the viewer's server answers to each path, once a request has been admitted. Only a POST changes
// anything.
#pragma once
#include "web/server/result_list.h"
#include "web/server/run.h"

// All that the server offers.
struct site {
    struct result_list *results;
    struct run *run;               // NULL if it is read-only
    const char *read_only_because; // a sentence for the page to show; or NULL
};

struct request {
    bool is_post;
    const char *path; // after the token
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
