/*
 * regions COUNT NUMBERS: profiles so many regions, each of which sorts so many numbers. With
 * -DGPERFTOOLS it uses that interface, and with -DBARE none.
 */
#include <stdlib.h>

#if defined(BARE)
#define START() 1
#define STOP() 1
#elif defined(GPERFTOOLS)
int ProfilerStart(const char *path);
void ProfilerStop(void);
#define START() ProfilerStart("out.prof")
#define STOP() (ProfilerStop(), 1)
#else
#include <stackwell.h>
#define START() (stackwell_start("out.prof", NULL) == 0)
#define STOP() (stackwell_stop() == 0)
#endif

static int compare_numbers(const void *left, const void *right)
{
    unsigned first = *(const unsigned *)left;
    unsigned second = *(const unsigned *)right;
    return (first > second) - (first < second);
}

static void sort_numbers(size_t count)
{
    unsigned *numbers = calloc(count, sizeof *numbers);
    if (!numbers)
        exit(1);
    for (size_t i = 1; i < count; i++)
        numbers[i] = numbers[i - 1] * 1664525 + 1013904223;
    qsort(numbers, count, sizeof *numbers, compare_numbers);
    free(numbers);
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    for (long left = strtol(arguments[1], NULL, 10); left > 0; left--) {
        if (!START())
            return 1;
        sort_numbers(strtoul(arguments[2], NULL, 10));
        if (!STOP())
            return 1;
    }
    return 0;
}
