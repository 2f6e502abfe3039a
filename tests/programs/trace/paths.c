/* Every call has a path of its own. Using up all paths takes seconds, so it starts near their end.
 */
#include "abi/calls.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile long sink;

static void right(int depth);

static void left(int depth)
{
    if (depth) {
        left(depth - 1);
        right(depth - 1);
    }
    sink++;
}

static void right(int depth)
{
    if (depth) {
        right(depth - 1);
        left(depth - 1);
    }
    sink--;
}

int main(void)
{
    FILE *mappings = fopen("/proc/self/maps", "r");
    for (char line[4096]; fgets(line, sizeof line, mappings);)
        if (strstr(line, "memfd:" CALLS_MEMORY_NAME))
            ((struct call_memory *)strtoul(line, NULL, 16))->node_count = CALLS_PATHS_MAX - 100;
    left(12);
    return 0;
}
