/* Functions that end in each way, with static probes. */
#include <sys/sdt.h>

long table[8];
extern long elsewhere(long number);

__attribute__((noinline)) static long choose(long number)
{
    STAP_PROBE3(shop, order, (int)number, table[number & 7], table[1]);
    switch (number) {
    case 0:
        return elsewhere(3);
    case 1:
        return table[2] * 5;
    case 2:
        return table[3] + elsewhere(1);
    case 3:
        return 9;
    default:
        return ((long (*)(long))table[0])(number);
    }
}

long jump(long number)
{
    STAP_PROBE(shop, close);
    return choose(number + 1);
}

long call(long number)
{
    return jump(number) + choose(2);
}
