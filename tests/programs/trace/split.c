/* gcc inlines the first test of split(), and makes a function of the rest. */
#include <stdio.h>

static volatile int sink;

int split(int count)
{
    if (__builtin_expect(count == 0, 1))
        return 0;
    for (int i = 0; i < count; i++) {
        if (sink == 1)
            printf("one %d\n", i);
        if (sink == 2)
            printf("two %d\n", count);
        if (sink == 3)
            printf("three %d %d\n", i, count);
    }
    return sink;
}

int twice(int count)
{
    return split(count) + split(count + 1);
}

int main(void)
{
    int (*volatile pointer)(int) = split;
    for (int i = 0; i < 100; i++)
        pointer(i % 2);
    return sink ? twice(sink) : 0;
}
