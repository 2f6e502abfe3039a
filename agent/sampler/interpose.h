/*
 * The functions of the C library that the agent stands in front of, where it is preloaded or
 * linked. Outside a recording they only pass the call on.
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
/* False after dlopen(): then the program's calls go straight to the C library. */
bool is_interposed(void);
