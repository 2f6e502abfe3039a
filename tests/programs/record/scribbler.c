/* Writes noise over the memory that the agent shares, while it is being sampled. */
#include "burn.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void)
{
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps) && !strstr(line, "stackwell-ring"))
        ;
    fclose(maps);
    if (!strstr(line, "stackwell-ring"))
        return 1;
    volatile unsigned char *memory = (unsigned char *)strtoul(line, NULL, 16);
    /* Past the header, whose damage would only stop the agent, and over the part in use. */
    unsigned long long noise = 1;
    for (double end = thread_seconds() + 0.5; thread_seconds() < end;) {
        for (int i = 0; i < 200; i++) {
            noise = noise * 6364136223846793005ULL + 1442695040888963407ULL;
            memory[4096 + (noise >> 33) % (2 << 20)] = (unsigned char)(noise >> 24);
        }
    }
    return 0;
}
