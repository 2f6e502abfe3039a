#include "push/http/answer.h"

#include "base/hash.h"
#include "base/system.h"

#define FIRST_DELAY (500 * MILLISECOND)
#define LONGEST_DELAY (10 * SECOND)

enum {
    RETRY_SECONDS_MAX = 3600,
    QUOTE_SIZE_MAX = 500,
};

/* Pyroscope answers 422 for a bad profile, but also when it fails to store a good one. */
static bool is_failure_to_store(const char *text)
{
    return strstr(text, "pushing IngestInput") && !strstr(text, "invalid_argument");
}

/* Its 413 is only for the size of the request. These are its limits on what is in that. */
static bool is_over_limit(const char *text)
{
    return strstr(text, "max_profile_size_byte") ||
           strstr(text, "max_profile_stacktrace_samples") ||
           strstr(text, "decompressed size exceeds");
}

static enum verdict verdict_of(long status, const char *text)
{
    if (status >= 200 && status < 300)
        return ANSWER_ACCEPTED;
    if (status == 413 || ((status == 400 || status == 422) && is_over_limit(text)))
        return ANSWER_TOO_LARGE;
    if (status == 429)
        return ANSWER_BUSY;
    if (status == 408 || status >= 500 || (status == 422 && is_failure_to_store(text)))
        return ANSWER_AWAY;
    return status == 400 || status == 422 ? ANSWER_REJECTED : ANSWER_BAD_SETUP;
}

static const char *remedy_for(enum verdict verdict, long status)
{
    if (status == 401 || status == 403)
        return "Check STACKWELL_PUSH_USER and STACKWELL_PUSH_PASSWORD, or STACKWELL_PUSH_TOKEN, "
               "and STACKWELL_PUSH_TENANT. sudo drops them: use --push-credentials FILE.";
    if (status >= 300 && status < 400)
        return "Redirects are not followed, since they would get the profile. Give the final URL.";
    if (verdict == ANSWER_BAD_SETUP)
        return "Check that the URL is that of Pyroscope itself, and not of Grafana.";
    return verdict == ANSWER_AWAY ? "Check the server's log." : "Check the server's limits.";
}

struct answer answer_of_status(const char *url, long status, uint64_t retry_seconds,
                               const char *text)
{
    struct answer answer = {.verdict = verdict_of(status, text),
                            .retry_after = min_u64(retry_seconds, RETRY_SECONDS_MAX) * SECOND};
    if (answer.verdict == ANSWER_AWAY && answer.retry_after)
        answer.verdict = ANSWER_BUSY;
    /* An HTML error page, as from a proxy, adds nothing to the status. */
    int size = *text == '<' ? 0 : (int)min_u64(strcspn(text, "\r\n"), QUOTE_SIZE_MAX);
    fail(&answer.problem, remedy_for(answer.verdict, status), "%s answered %ld%s%.*s", url, status,
         size ? ": " : "", size, text);
    return answer;
}

uint64_t retry_delay(const struct answer *answer, unsigned failures)
{
    /* With jitter, so that many machines do not all retry at the same moment. */
    uint64_t spread = min_u64(FIRST_DELAY << min_u64(failures - 1, 16), LONGEST_DELAY) / 2;
    uint64_t random = hash_mix(0, clock_nanoseconds(CLOCK_MONOTONIC));
    return (answer->retry_after ? answer->retry_after : spread) + random % spread;
}
