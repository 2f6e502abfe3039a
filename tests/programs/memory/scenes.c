/* Programs whose use of memory is known. The first argument names the scene. */
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define SCENE __attribute__((noinline)) static void
#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fputs("failed: " #condition "\n", stderr), exit(1)))

static char **arguments;

static void *use(void *block)
{
    CHECK(block && block != MAP_FAILED);
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

SCENE leak(size_t count, size_t size)
{
    while (count--)
        use(malloc(size)); /* the leak */
}

SCENE churn(size_t count, size_t size)
{
    while (count--)
        free(use(malloc(size)));
}

/* 128 MiB in small blocks. */
SCENE spike(void)
{
    void **head = NULL;
    for (size_t i = 0; i < 128 * MIB / 512; i++) {
        void **next = use(malloc(512));
        *next = head;
        head = next;
    }
    usleep(100000);
    for (void **next; head; head = next)
        next = *head, free(head);
}

/* The leak is 32 MiB, and the churn 8 GiB. Half of each comes before the spike. */
SCENE mixed(void)
{
    for (int round = 0; round < 1024; round++) {
        leak(32, 1024);
        churn(2048, 4096);
        if (round == 511)
            spike();
    }
}

SCENE small(void)
{
    leak(2000, 100);
    churn(2000, 100);
}

#define LARGE (4 * MIB)
#define KEEPS(name, allocation)                                                                    \
    SCENE by_##name(void)                                                                          \
    {                                                                                              \
        free(use(allocation));                                                                     \
        use(allocation);                                                                           \
    }

static inline __attribute__((always_inline)) void *aligned(void)
{
    void *block;
    return posix_memalign(&block, 64, LARGE) == 0 ? block : NULL;
}

KEEPS(malloc, malloc(LARGE))
KEEPS(calloc, calloc(LARGE / 8, 8))
KEEPS(realloc, realloc(use(malloc(1)), LARGE))
KEEPS(reallocarray, reallocarray(use(malloc(1)), LARGE / 8, 8))
KEEPS(aligned_alloc, aligned_alloc(64, LARGE))
KEEPS(memalign, memalign(64, LARGE))
KEEPS(posix_memalign, aligned())
KEEPS(valloc, valloc(LARGE))

SCENE failed_realloc(void)
{
    volatile size_t too_much = SIZE_MAX / 2 - 4096;
    void *block = use(malloc(LARGE));
    CHECK(!realloc(block, too_much));
}

SCENE moved(void)
{
    free(use(realloc(use(malloc(LARGE)), 2 * LARGE)));
}

SCENE family(void)
{
    by_malloc(), by_calloc(), by_realloc(), by_reallocarray(), by_aligned_alloc(), by_memalign();
    by_posix_memalign(), by_valloc(), failed_realloc(), moved();
}

static inline __attribute__((always_inline)) char *map(size_t size, int protection)
{
    return use(mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

SCENE map_with_holes(void)
{
    char *start = map(64 * MIB, PROT_READ | PROT_WRITE);
    munmap(start + 8 * MIB, 16 * MIB);
    munmap(start + 60 * MIB, 4 * MIB);
    use(mmap(start, 4 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

SCENE map_and_grow(void)
{
    use(mremap(map(4096, PROT_READ | PROT_WRITE), 4096, 16 * MIB, MREMAP_MAYMOVE));
}

SCENE mappings(void)
{
    leak(1, 8 * MIB);
    map(1024 * MIB, PROT_NONE);
    munmap(map(32 * MIB, PROT_READ | PROT_WRITE), 32 * MIB);
    map_with_holes();
    map_and_grow();
}

static void wait_for(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

SCENE in_parent(void **block)
{
    *block = use(malloc(16 * MIB));
}

SCENE in_child(void)
{
    use(malloc(32 * MIB));
}

SCENE after_exec(void)
{
    use(malloc(64 * MIB));
}

/* The children free their copies of the parent's block. One is forked without any handler. */
SCENE forks(void)
{
    void *block;
    in_parent(&block);
    for (int i = 0; i < 3; i++) {
        pid_t child = i ? fork() : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
        if (child) {
            wait_for(child);
            continue;
        }
        free(block);
        if (i == 1)
            in_child();
        if (i == 2)
            execl(arguments[0], arguments[0], "after_exec", NULL);
        _exit(0);
    }
}

SCENE some_time_after_exec(void)
{
    usleep((useconds_t)getpid() * 7919 % 6000);
    after_exec();
}

SCENE execs(void)
{
    for (int i = 0; i < 300; i++) {
        if (!fork())
            _exit(execl(arguments[0], arguments[0], "some_time_after_exec", NULL));
        wait(NULL);
    }
}

static void *_Atomic passed[64];
static volatile int is_over;

static void *pass_blocks(void *seed)
{
    for (unsigned state = (unsigned)(uintptr_t)seed; !is_over;) {
        size_t size = 16 << rand_r(&state) % 12;
        errno = EDOM;
        void *block = use(malloc(size));
        block = realloc(__atomic_exchange_n((void **)&passed[rand_r(&state) % 64], block, 5), size);
        free(block);
        CHECK(errno == EDOM);
    }
    return NULL;
}

static void map_in_handler(int number)
{
    (void)number;
    int saved = errno;
    munmap(map(MIB, PROT_READ | PROT_WRITE), MIB);
    errno = saved;
}

/* Threads free each other's blocks, while signals come and the process forks. Nothing is left. */
SCENE storm(void)
{
    signal(SIGALRM, map_in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    pthread_t threads[4];
    for (uintptr_t i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, pass_blocks, (void *)i);
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (!child)
            churn(1000, 4096), _exit(0);
        wait_for(child);
    }
    is_over = 1;
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 64; i++)
        free(passed[i]);
}

static void pause_at(const char *word)
{
    puts(word);
    fflush(stdout);
    getchar();
}

SCENE hold(void **blocks, size_t count)
{
    while (count--)
        blocks[count] = use(malloc(LARGE));
}

/* Each large block is sampled, and this frame makes its sample large, so the ring fills. */
SCENE flood(void)
{
    char deep[200000];
    memset(use(deep), 0, sizeof deep);
    for (int i = 0; i < 400; i++)
        free(use(malloc(LARGE)));
}

/* It frees while the recorder is stopped, and the ring is full. */
SCENE unheard(void)
{
    static void *blocks[4000];
    leak(1, LARGE);
    for (size_t i = 0; i < 4000; i += 20)
        hold(blocks + i, 20), usleep(100);
    pause_at("held");
    flood();
    for (size_t i = 0; i < 4000; i++)
        free(blocks[i]);
    pause_at("freed");
}

SCENE sandboxed(void)
{
    void *block;
    in_parent(&block);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    free(block);
}

SCENE hog(void)
{
    for (int i = 0; i < 4096; i++)
        memset(use(malloc(MIB / 4)), 1, MIB / 4), use(&i), usleep(200);
}

SCENE killed(void)
{
    leak(1, LARGE);
    usleep(200000);
    raise(SIGKILL);
}

SCENE touched(void)
{
    use(memset(malloc(64 * MIB), 1, 64 * MIB));
    pause_at("touched");
    usleep(200000);
}

SCENE steady(void)
{
    leak(4, LARGE);
    for (;;)
        churn(1, LARGE), usleep(10000);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {
        {"mixed", mixed},
        {"small", small},
        {"family", family},
        {"mappings", mappings},
        {"forks", forks},
        {"after_exec", after_exec},
        {"storm", storm},
        {"unheard", unheard},
        {"sandboxed", sandboxed},
        {"hog", hog},
        {"killed", killed},
        {"touched", touched},
        {"steady", steady},
        {"execs", execs},
        {"some_time_after_exec", some_time_after_exec},
    };
    arguments = words;
    for (size_t i = 0; count == 2 && i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(words[1], scenes[i].name) == 0)
            return scenes[i].run(), 0;
    return 2;
}
