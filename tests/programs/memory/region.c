/* Records the memory of two regions. It loads the library that its argument names in the second. */
#include <dlfcn.h>
#include <stackwell.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SCENE __attribute__((noinline)) static void *

enum {
    LARGE = 4 << 20
};

static void (*volatile release)(void *block) = free;
static char text[LARGE];

SCENE kept(void)
{
    void *volatile block = malloc(LARGE);
    return block;
}

SCENE freed(void)
{
    void *volatile block = malloc(LARGE);
    return block;
}

static void check(int result)
{
    if (result)
        fputs(stackwell_message(), stderr), exit(1);
}

int main(int count, char **words)
{
    struct stackwell_options options = {.size = sizeof options, .flags = STACKWELL_MEMORY};
    void *before = freed();
    kept();
    memset(text, 'x', LARGE - 1);

    check(stackwell_start("first.data", &options));
    free(before);
    release(freed());
    void *between = kept();
    char *volatile copy = strdup(text);
    check(stackwell_stop());

    free(between);
    free(copy);
    kept();

    options.frequency = 999;
    check(stackwell_start("second.data", &options));
    void (*plugin)(void *) = dlsym(dlopen(words[count - 1], RTLD_LAZY), "plugin");
    plugin(freed());
    check(stackwell_stop());
    return 0;
}
