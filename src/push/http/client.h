/* Sends one part at a time to Pyroscope's /ingest, and never blocks on the network. */
#pragma once

#include "push/http/answer.h"
#include "push/http/curl_library.h"
#include "push/http/destination.h"
#include "push/parts.h"

struct client {
    const struct destination *destination;
    struct curl_library curl;
    CURLM *loop;
    CURL *request;
    struct curl_slist *headers;
    struct buffer response;
    char failure[CURL_ERROR_SIZE];
};

/*
 * Makes this process give up root and all capabilities permanently, and then loads libcurl.
 * Borrows the destination. Start from a zeroed client, and close it even on failure.
 */
bool client_open(struct client *client, const struct destination *destination, struct error *error);
void client_close(struct client *client);

/* Borrows the part until there is an answer. */
void client_send(struct client *client, const struct part *part);
/*
 * Carries the request on, if there is one, and is true once that has its answer. It may return
 * earlier than after `patience` nanoseconds, and does if `descriptor` is readable; -1 is none.
 */
bool client_wait(struct client *client, int descriptor, uint64_t patience, struct answer *answer);
