/* NAME is given when it is compiled. */
#ifndef NAME
#define NAME work
#endif

static volatile int sink;

__attribute__((noinline)) static void NAME(void)
{
    sink++;
}

void plugin(void);
void plugin(void)
{
    NAME();
    sink++;
}
