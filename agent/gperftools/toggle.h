/* CPUPROFILESIGNAL: a signal starts and stops the profiles NAME.0, NAME.1 and so on. */
#pragma once

/* Borrows `name` for good. Says on standard error whether it worked. */
void toggle_install(const char *signal_number, const char *name);
