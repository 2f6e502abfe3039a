/*
 * Takes the signals that would end the recorder, and sees that a launched command gets each of
 * them exactly once, whether it was sent to us alone or to our whole process group.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct signal_relay {
    int descriptor; /* readable when a signal has come, SIGCHLD included */
    int witness;
    uint64_t latest_interrupt;
    /* Once this is set, SIGUSR2 is meant for us. It is counted, and not passed to the command. */
    bool takes_requests;
    unsigned requests;
};

enum stop_urgency {
    STOP_NONE,
    STOP_WITH_COMMAND, /* the terminal sent it, and the command may well carry on */
    STOP_SOON,
};

/* Blocks the signals, so call it after the last fork and before the first thread. */
bool signal_relay_init(struct signal_relay *relay, bool has_command, struct error *error);
void signal_relay_free(struct signal_relay *relay);

/* Handles the signals that have come. `command` is 0 if there is none. */
enum stop_urgency signal_relay_handle(struct signal_relay *relay, pid_t command);
