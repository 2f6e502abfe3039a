/* What a server's answer, or the lack of one, means for the profile that was sent. */
#pragma once

#include "base/error.h"

enum verdict {
    ANSWER_ACCEPTED,
    ANSWER_TOO_LARGE, /* smaller pieces may pass */
    ANSWER_REJECTED,  /* this profile will never be taken */
    ANSWER_BUSY,      /* the server asks us to wait */
    ANSWER_AWAY,
    ANSWER_BAD_SETUP, /* the URL, the credentials or the certificate: someone has to mend it */
};

struct answer {
    enum verdict verdict;
    uint64_t retry_after; /* nanoseconds, as the server has asked; or 0 */
    struct error problem; /* unless it was accepted */
};

/* Whether the same request may pass later, with nothing changed. */
static inline bool answer_is_temporary(const struct answer *answer)
{
    return answer->verdict == ANSWER_BUSY || answer->verdict == ANSWER_AWAY;
}

/* `text` is the body, which must hold no credential. */
struct answer answer_of_status(const char *url, long status, uint64_t retry_seconds,
                               const char *text);

/* How long to wait after `failures` in a row, the latest of them being `answer`. */
uint64_t retry_delay(const struct answer *answer, unsigned failures);
