#include "push/http/client.h"

#include "base/system.h"
#include "push/http/privileges.h"

#include <inttypes.h>

#define SET(client, option, value) (client)->curl.easy_setopt((client)->request, option, value)

enum {
    CONNECT_SECONDS = 10,
    STALL_SECONDS = 30,
    REQUEST_SECONDS = 300,
    RESPONSE_SIZE_MAX = 128 << 10,
};

/* A very long response body is cut off. Its status still counts. */
static size_t take_response(char *bytes, size_t size, size_t count, void *context)
{
    struct buffer *response = context;
    if (response->size >= RESPONSE_SIZE_MAX)
        return 0;
    buffer_add(response, bytes, size * count);
    return size * count;
}

/* Nothing is added without a value. */
static void add_header(struct client *client, const char *start, const char *value)
{
    if (!value)
        return;
    AUTO_FREE char *line = format_string("%s%s", start, value);
    client->headers = client->curl.slist_append(client->headers, line);
}

static void set_identity(struct client *client)
{
    char *const *of = client->destination->credentials.of;
    add_header(client, "Content-Type: ", "application/octet-stream");
    add_header(client, "Expect:", ""); /* or libcurl waits for "100 Continue" */
    add_header(client, "Authorization: Bearer ", of[CREDENTIAL_TOKEN]);
    add_header(client, "X-Scope-OrgID: ", of[CREDENTIAL_TENANT]);
    SET(client, CURLOPT_HTTPHEADER, client->headers);
    SET(client, CURLOPT_USERNAME, of[CREDENTIAL_USER]);
    SET(client, CURLOPT_PASSWORD, of[CREDENTIAL_PASSWORD]);
    SET(client, CURLOPT_USERAGENT, "stackwell/" STACKWELL_VERSION);
}

static void set_transport(struct client *client)
{
    SET(client, CURLOPT_NOSIGNAL, 1L);
    SET(client, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    SET(client, CURLOPT_LOW_SPEED_LIMIT, 1L);
    SET(client, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    SET(client, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    SET(client, CURLOPT_WRITEFUNCTION, take_response);
    SET(client, CURLOPT_WRITEDATA, &client->response);
    SET(client, CURLOPT_ERRORBUFFER, client->failure);
    if (client->destination->is_loopback)
        SET(client, CURLOPT_NOPROXY, "*");
}

static bool set_trust(struct client *client, struct error *error)
{
    SET(client, CURLOPT_SSL_VERIFYPEER, 1L);
    SET(client, CURLOPT_SSL_VERIFYHOST, 2L);
    SET(client, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    const struct buffer *authorities = &client->destination->authorities;
    if (!authorities->size)
        return true;
    SET(client, CURLOPT_CAPATH, NULL);
    SET(client, CURLOPT_CAINFO, NULL);
    struct curl_blob blob = {authorities->bytes, authorities->size, CURL_BLOB_NOCOPY};
    return SET(client, CURLOPT_CAINFO_BLOB, &blob) == CURLE_OK ||
           fail(error, "Add the CA to those of the system, or install libcurl 7.77 with OpenSSL.",
                "this machine's libcurl cannot be given a CA");
}

bool client_open(struct client *client, const struct destination *destination, struct error *error)
{
    client->destination = destination;
    if (!give_up_privileges(error) || !curl_library_load(&client->curl, error))
        return false;
    client->loop = client->curl.multi_init();
    client->request = client->curl.easy_init();
    if (!client->loop || !client->request)
        return fail(error, "Free some memory.", "libcurl does not start");
    set_identity(client);
    set_transport(client);
    return set_trust(client, error);
}

void client_close(struct client *client)
{
    if (client->loop) {
        client->curl.easy_cleanup(client->request);
        client->curl.multi_cleanup(client->loop);
        client->curl.slist_free_all(client->headers);
    }
    buffer_free(&client->response);
}

void client_send(struct client *client, const struct part *part)
{
    char *name = client->curl.easy_escape(client->request, part->series, 0);
    AUTO_FREE char *url = format_string(
        "%s/ingest?name=%s&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=stackwell",
        client->destination->url, name, part->time.from / SECOND, part->time.until / SECOND + 1);
    client->curl.free(name);
    SET(client, CURLOPT_URL, url);
    SET(client, CURLOPT_POSTFIELDSIZE, (long)part->body.size);
    SET(client, CURLOPT_POSTFIELDS, part->body.bytes);
    client->response.size = 0;
    client->failure[0] = '\0';
    client->curl.multi_add_handle(client->loop, client->request);
}

static struct answer answer_of_failure(struct client *client, CURLcode code)
{
    struct answer answer = {.verdict = ANSWER_BAD_SETUP};
    const char *remedy = "Check the URL.";
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
        remedy =
            "If a private CA has signed the server's certificate, give it with --push-ca FILE.";
    } else if (code != CURLE_URL_MALFORMAT && code != CURLE_UNSUPPORTED_PROTOCOL) {
        answer.verdict = ANSWER_AWAY;
        remedy = "Check the URL, and that the server runs.";
    }
    /* libcurl quotes a malformed $https_proxy, password and all. */
    bool quotes_proxy = starts_with(client->failure, "Unsupported proxy");
    if (quotes_proxy) {
        answer.verdict = ANSWER_BAD_SETUP;
        remedy = "Check $https_proxy, $http_proxy and $all_proxy.";
    }
    /* An unescaped password can also end up in what it takes for the proxy's name. */
    bool is_safe = *client->failure && !quotes_proxy && code != CURLE_COULDNT_RESOLVE_PROXY;
    fail(&answer.problem, remedy, "cannot reach %s: %s", client->destination->url,
         is_safe ? client->failure : client->curl.easy_strerror(code));
    return answer;
}

static struct answer answer_of(struct client *client, CURLcode code)
{
    long status = 0;
    curl_off_t retry_seconds = 0;
    client->curl.easy_getinfo(client->request, CURLINFO_RESPONSE_CODE, &status);
    client->curl.easy_getinfo(client->request, CURLINFO_RETRY_AFTER, &retry_seconds);
    if (status < 200)
        return answer_of_failure(client, code);
    char *text = buffer_text(&client->response);
    credentials_blot_out(&client->destination->credentials, text);
    return answer_of_status(client->destination->url, status,
                            retry_seconds > 0 ? (uint64_t)retry_seconds : 0, text);
}

bool client_wait(struct client *client, int descriptor, uint64_t patience, struct answer *answer)
{
    struct curl_waitfd other = {.fd = descriptor, .events = CURL_WAIT_POLLIN};
    int milliseconds = (int)(min_u64(patience, 60 * SECOND) / MILLISECOND) + 1;
    client->curl.multi_poll(client->loop, &other, descriptor >= 0, milliseconds, NULL);
    int remaining;
    client->curl.multi_perform(client->loop, &remaining);
    const CURLMsg *message = client->curl.multi_info_read(client->loop, &remaining);
    if (!message || message->msg != CURLMSG_DONE)
        return false;
    *answer = answer_of(client, message->data.result);
    client->curl.multi_remove_handle(client->loop, client->request);
    return true;
}
