/* As LD_AUDIT, it holds up the loader before that maps any library, as a busy machine can. */
#include <time.h>

unsigned la_version(unsigned version)
{
    nanosleep(&(struct timespec){.tv_nsec = 700000000}, NULL);
    return version;
}
