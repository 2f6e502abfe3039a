#include "spin.h"

static APART void helper(void)
{
    SPIN(1);
}

void second(void);

void second(void)
{
    helper();
}
