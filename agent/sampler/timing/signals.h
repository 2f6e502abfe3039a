/*
 * Borrows a signal that the program does not use, and gives it back as soon as the program does.
 * Sharing it cannot be made safe: one of ours that is pending swallows one of the program's.
 *
 * The program sees, and may change, the action and the mask that it would have alone. Many
 * libraries block every signal in their workers, which would hide those from us. So a thread that
 * blocks ours along with all others only seems to, until one comes that is meant for the program.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* What the borrower is called on for, also in a signal handler. */
struct signal_owner {
    /* The program needs the signal, and there is no other. This must call signals_give_back(). */
    void (*give_up)(void);
    /* Comes before each sample, and true skips it. */
    bool (*leave_if_sandboxed)(void);
};

/* Sets `sampling_signal`. False if the program uses both signals. */
bool signals_take(const struct signal_owner *new_owner);
/* Whether the signal has our handler, which can outlast the borrowing. */
bool signals_handle(int number);
void signals_reset_after_fork(void);
/* Call it once the timers are stopped. False if the handler was replaced behind our back. */
bool signals_give_back(void);

/* As sigaction() and pthread_sigmask(), for the program. */
int signals_set_action(int number, const struct sigaction *action, struct sigaction *old);
int signals_set_mask(int how, const sigset_t *set, sigset_t *old);

/* The signal that the calling thread only seems to block, or 0. */
int signals_seem_blocked(void);
/* Lets the signal through to a new thread, whatever mask it began with. */
void signals_open_thread(int creator_seemed_to_block);
