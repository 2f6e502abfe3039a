/* Stages of known CPU time. With -DSLOW one of them takes three times as long. */
#include "../record/burn.h"

#ifdef SLOW
#define PARSE_SECONDS 0.3
#else
#define PARSE_SECONDS 0.1
#endif

KEEP static void parse(void)
{
    burn(PARSE_SECONDS);
}

KEEP static void solve(void)
{
    burn(0.2);
}

int main(void)
{
    parse();
    solve();
    return 0;
}
