/*
 * Shares the sampling signal with the program. The program sees, and may change, the handler and
 * the mask that it would have alone, and its handler gets every signal that is not ours.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

void signals_take(void);
void signals_reset_after_fork(void);
/* False if the program has replaced our handler behind our back. */
bool signals_give_back(void);

/* As sigaction() and pthread_sigmask(), for the program. */
int signals_set_action(int number, const struct sigaction *action, struct sigaction *old);
int signals_set_mask(int how, const sigset_t *set, sigset_t *old);

/* Whether the calling thread believes that it has the signal blocked. */
bool signals_seem_blocked(void);
/* Lets the signal through to a new thread, whatever mask it began with. */
void signals_open_thread(bool creator_seemed_blocked);
