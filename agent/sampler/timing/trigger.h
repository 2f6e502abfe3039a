/* The trigger of the signal sampler: a borrowed signal, and the timers that send it. */
#pragma once

/* Gives the calling thread its timers. Does nothing outside a recording. */
void trigger_add_own_thread(void);
