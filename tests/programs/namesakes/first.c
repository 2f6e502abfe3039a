/* With second.c: two static functions of one name, and a function with a cold part. */
#include "spin.h"

void second(void);

static APART void helper(void)
{
    SPIN(3);
}

static APART __attribute__((cold)) void rare(void)
{
    asm volatile("");
}

APART void parted(int is_rare)
{
    SPIN(1);
    if (is_rare) {
        rare();
        SPIN(1);
    }
}

int main(int count, char **arguments)
{
    (void)arguments;
    helper();
    second();
    parted(count);
    return 0;
}
