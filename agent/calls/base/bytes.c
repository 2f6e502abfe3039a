/* The compiler calls these by itself, and the C library's use vector registers. */
#include <stddef.h>

#define OWN __attribute__((visibility("hidden"), used))

OWN void *memcpy(void *target, const void *source, size_t size);
OWN void *memset(void *target, int byte, size_t size);

/* `volatile` keeps each loop from becoming a call of its own function. */
void *memcpy(void *target, const void *source, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)target)[i] = ((const char *)source)[i];
    return target;
}

void *memset(void *target, int byte, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)target)[i] = (char)byte;
    return target;
}
