/* The facts about the machine and the target that go into a recording. */
#pragma once

#include "recorder/config.h"
#include "sources/accounting/accounting.h"

void add_host_properties(struct profile *profile);
/* Asks for LTTng's layout in CTF, and names the disks. */
void add_kernel_view_properties(struct profile *profile);
/* The command as a shell would take it, or else a description of the target. */
void add_target_property(struct profile *profile, const struct recorder_config *config);
/* After a command's end: notes the processes that it has left running, such as a daemon. */
void note_survivors(struct profile *profile, const struct accounting *accounting);
