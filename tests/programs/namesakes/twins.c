/* Two functions with the same code, for a linker to fold. Only the second one runs. */
#include "spin.h"

APART void parse(void)
{
    SPIN(2);
}

APART void scan(void)
{
    SPIN(2);
}

int main(void)
{
    scan();
    return 0;
}
