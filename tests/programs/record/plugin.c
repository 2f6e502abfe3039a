/* A library to load, whose busy function is named by -DWORK=name. */
#include "burn.h"

#ifndef WORK
#define WORK work
#endif

static KEEP void WORK(void)
{
    burn(0.1);
}

KEEP void run(void)
{
    WORK();
}
