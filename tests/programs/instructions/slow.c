/* slow [SCENE [TENTHS_OF_A_SECOND]]. Each scene has one line that takes nearly all of its time. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    STEPS = 100000,
    CELLS = 1 << 22
};

static volatile unsigned sink;
static volatile double divisor = 1.0000001;

static inline double shrink(double value, double by)
{
    return __builtin_sqrt(value / by); /* slow when inlined */
}

__attribute__((noinline)) static void inlined(void)
{
    double value = 3;
    double by = divisor;
    for (unsigned i = 0; i < STEPS; i++) {
        value = shrink(value, by);
        sink = i;
    }
    sink = (unsigned)value;
}

__attribute__((noinline)) static void missing(const volatile unsigned *cells)
{
    unsigned next = sink % CELLS;
    for (unsigned i = 0; i < STEPS; i++) {
        next = cells[next]; /* slow when missing */
        sink = next;
    }
}

int main(int count, char **arguments)
{
    unsigned *cells = count > 1 && strcmp(arguments[1], "missing") == 0 ? calloc(CELLS, 4) : NULL;
    for (unsigned i = 0; cells && i < CELLS; i++)
        cells[i] = (i * 1664525 + 1013904223) % CELLS;
    clock_t tenths = count > 2 ? strtol(arguments[2], NULL, 10) : 3;
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10 * tenths; clock() < end;)
        cells ? missing(cells) : inlined();
    free(cells);
    return 0;
}
