#include "push/continuous/recorder_number.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

/* An abstract name is seen by all users, and leaves nothing behind. Nobody can connect to it. */
unsigned claim_recorder_number(uint64_t destination_key)
{
    int holder = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    for (unsigned number = 1;; number++) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
                 "stackwell-push-%016" PRIx64 "-%u", destination_key, number);
        if (bind(holder, (struct sockaddr *)&address, sizeof address) == 0 || errno != EADDRINUSE)
            return number;
    }
}
