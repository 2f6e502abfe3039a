/* Direct and mutual recursion, a function with two callers, and a callback from the C library. */
#include <stdlib.h>

static int odd(int n);

static int fib(int n)
{
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

static int even(int n)
{
    return n == 0 ? fib(8) : odd(n - 1);
}

static int odd(int n)
{
    return n == 0 ? 0 : even(n - 1);
}

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

int main(void)
{
    int numbers[200];
    for (int i = 0; i < 200; i++)
        numbers[i] = i * 37 % 101;
    qsort(numbers, 200, sizeof *numbers, compare);
    return fib(15) + even(40) != 631;
}
