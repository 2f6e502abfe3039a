/* What identifies us to the server. No value of it may appear in a message. */
#pragma once

#include "base/error.h"

enum credential {
    CREDENTIAL_USER,
    CREDENTIAL_PASSWORD,
    CREDENTIAL_TOKEN,
    CREDENTIAL_TENANT,
    CREDENTIAL_COUNT
};

/* A zeroed set is empty. */
struct credentials {
    char *of[CREDENTIAL_COUNT]; /* NULL for what is not given */
};

/* From the file of NAME=VALUE lines at `path`, or for NULL from the environment. */
bool credentials_read(struct credentials *credentials, const char *path, struct error *error);
void credentials_free(struct credentials *credentials);

/* So that neither a child nor a reader of /proc/PID/environ finds them. */
void credentials_wipe_environment(void);

/* Overwrites each credential in a text from the server, which may quote the request. */
void credentials_blot_out(const struct credentials *credentials, char *text);
