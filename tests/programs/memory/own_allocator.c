/* A program with an allocator linked into it, which never gives anything back. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static _Alignas(16) char small[1 << 20];
static size_t used;

__attribute__((noinline)) void *malloc(size_t size)
{
    if (size >= sizeof small)
        return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    used += (size + 15) / 16 * 16;
    return small + used - (size + 15) / 16 * 16;
}

void free(void *block)
{
    (void)block;
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size); /* no block is used twice */
}

void *realloc(void *block, size_t size)
{
    return block ? memmove(malloc(size), block, size) : malloc(size);
}

int main(void)
{
    char *volatile block = memset(malloc(48 << 20), 1, 48 << 20);
    free(reallocarray(NULL, 1, 4 << 20));
    usleep(300000);
    return !block;
}
