/* Each line that ends in a comment calls that function, so many times in all. */
#include <stdlib.h>

static volatile int sink;

#ifdef KEEP_CALLS
#define INLINED __attribute__((noinline))
#else
#define INLINED inline __attribute__((always_inline))
#endif

static __attribute__((noinline)) void leaf(void)
{
    sink++;
}

static INLINED void twice(void)
{
    leaf(); // leaf 4
    for (int i = 0; i < 3; i++)
        leaf(); // leaf 12
    sink++;
}

static __attribute__((noinline)) int fibonacci(int n)
{
    if (n < 2)
        return n;
    int first = fibonacci(n - 1);    // fibonacci 10945
    sink = first + fibonacci(n - 2); // fibonacci 10945
    return sink;
}

int main(int count, char **words)
{
    (void)words;
    twice(); // twice 1
    for (int i = 0; i < 3 * count; i++)
        twice();           // twice 3
    fibonacci(19 + count); // fibonacci 1
    return EXIT_SUCCESS;
}
