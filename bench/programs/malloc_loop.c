/* malloc_loop ROUNDS: four threads that each replace so many blocks of 16 to 1,039 bytes. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

enum {
    THREADS = 4,
    RING_SIZE = 1024,
};

static size_t rounds;

static void *replace_blocks(void *seed)
{
    char *volatile ring[RING_SIZE] = {0};
    uint32_t state = (uint32_t)(uintptr_t)seed;
    for (size_t i = 0, end = rounds; i < end; i++) {
        state = state * 1664525 + 1013904223;
        free(ring[i % RING_SIZE]);
        ring[i % RING_SIZE] = malloc(16 + (state >> 22));
        *ring[i % RING_SIZE] = 1;
    }
    for (int i = 0; i < RING_SIZE; i++)
        free(ring[i]);
    return NULL;
}

int main(int count, char **arguments)
{
    rounds = count > 1 ? strtoul(arguments[1], NULL, 10) : 0;
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, replace_blocks, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
