/* A library for loader.c. Builds that differ in -DWORK=name have the same code and layout. */
#include "burn.h"

#define TEXT_OF(name) #name
#define NAME_OF(macro) TEXT_OF(macro)

/* The linker leaves the names of static functions out of a build id. */
const char name[16] = NAME_OF(WORK);

/* Far longer than a stop from another CPU takes to arrive, so reading the clock draws few. */
static KEEP void WORK(void)
{
    for (volatile int i = 0; i < 150000; i++)
        ;
}

KEEP void spin(double seconds)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        WORK();
}
