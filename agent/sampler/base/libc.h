/* The C library's own definitions of the functions that we interpose, and whether calls reach us.
 */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

struct real_functions {
    __typeof__(pthread_create) *pthread_create;
    __typeof__(pthread_sigmask) *pthread_sigmask;
    __typeof__(sigaction) *sigaction;
    __typeof__(signal) *signal;
    __typeof__(sigaltstack) *sigaltstack;
    int (*dlclose)(void *handle);
    void (*exit)(int status);
};

const struct real_functions *real_functions(void);
/* Whether all calls come to us, as they do unless we came by dlopen(). */
bool is_interposed(void);
/* Where they do not, this gets us those of the code that is loaded now. It uses the loader. */
void interpose_late(void);
/* Either of the two. */
bool sees_calls(void);
