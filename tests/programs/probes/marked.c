/* Static probes whose arguments are in registers, on the stack, in globals and constant. */
#define _SDT_HAS_SEMAPHORES 1 // NOLINT(bugprone-reserved-identifier)
#include <fcntl.h>
#include <stdio.h>
#include <sys/sdt.h>
#include <unistd.h>

__attribute__((section(".probes"))) volatile unsigned short shop_order_semaphore,
    shop_close_semaphore;

short stock[4] = {-7, 300, 5, 6};
long total;

__attribute__((noinline)) void order(int number, const char *item)
{
    total += number;
    if (shop_order_semaphore)
        STAP_PROBE6(shop, order, number, item, total, stock[number & 1], 42, (char)-number);
}

int main(void)
{
    int file = open("/dev/null", O_WRONLY);
    for (char word[32]; scanf("%31s", word) == 1;) {
        total = 0;
        for (int i = -2; i < 4; i++) {
            order(i, i < 0 ? "refund" : word);
            total += write(file, word, 7) - 7;
        }
        STAP_PROBE(shop, close);
        printf("%s %d\n", word, shop_order_semaphore);
        fflush(stdout);
    }
    return 0;
}
