/* The CPUs of this machine. Their numbers can have gaps. */
#pragma once

#include "process/procfs.h"

/* Appends the numbers in a list such as "0-3,8". */
void cpus_parse(const char *text, struct id_list *cpus);

/* Those that are plugged in, whether they run or not. */
void cpus_list_present(struct id_list *cpus);
void cpus_list_online(struct id_list *cpus);
