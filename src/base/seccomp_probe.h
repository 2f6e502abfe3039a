/* Finds out whether a seccomp filter around Stackwell kills for a system call, as systemd's do. */
#pragma once

#include <stdbool.h>

/* A child tries the call, once for each number. If it dies of it, this sets errno to EPERM. */
bool seccomp_spares(long number);
