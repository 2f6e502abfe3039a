/* A library to load, whose busy function is named by -DWORK=name. */
#include "burn.h"

#ifndef WORK
#define WORK work
#endif
#ifndef SECONDS
#define SECONDS 0.1
#endif

static KEEP void WORK(void)
{
    burn(SECONDS);
}

KEEP void run(void)
{
    WORK();
}
