#include <stdlib.h>

void *volatile kept;

void plugin(void *block)
{
    free(block);
    kept = malloc(8 << 20);
}
