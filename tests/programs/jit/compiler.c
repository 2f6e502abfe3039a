/*
 * `compiler LIST NAME...` puts each function in turn at one fixed address, and runs it for 0.2 s.
 * LIST says how it tells of them: in a "map", a "late" map, a "dump", or "none".
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define ADDRESS 0x20000000

/* It has no frame pointer: sub $8, %rsp; call *%rdi; add $8, %rsp; ret. */
static const char bare[] = "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3";
/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret. */
static const char framed[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";

static uint64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void spin(void)
{
    for (uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + 200000000;
         now(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 100000; i++)
            ;
}

static void add_to_map(const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    int map = open(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
    dprintf(map, "%x %zx %s\n", ADDRESS, sizeof framed - 1, name);
    close(map);
}

static FILE *begin_dump(void)
{
    char path[64];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    FILE *dump = fopen(path, "w+");
    uint32_t header[] = {0x4a695444, 1, 40, 62, 0, (uint32_t)getpid()};
    fwrite(header, sizeof header, 1, dump);
    fwrite((uint64_t[]){now(CLOCK_MONOTONIC), 0}, 16, 1, dump);
    fflush(dump);
    return mmap(NULL, 40, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) ? dump : NULL;
}

static void add_to_dump(FILE *dump, const char *name)
{
    uint64_t size = 56 + strlen(name) + sizeof bare;
    uint64_t record[] = {size << 32, now(CLOCK_MONOTONIC), 0, ADDRESS, ADDRESS, sizeof bare - 1, 0};
    fwrite(record, sizeof record, 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(bare, sizeof bare - 1, 1, dump);
    fflush(dump);
}

int main(int count, char **arguments)
{
    printf("%d\n", getpid());
    void *code = mmap((void *)ADDRESS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    FILE *dump = strcmp(arguments[1], "dump") == 0 ? begin_dump() : NULL;
    for (int i = 2; i < count; i++) {
        memcpy(code, dump ? bare : framed, dump ? sizeof bare : sizeof framed);
        if (dump)
            add_to_dump(dump, arguments[i]);
        if (strcmp(arguments[1], "map") == 0)
            add_to_map(arguments[i]);
        ((void (*)(void (*)(void)))code)(spin);
    }
    if (strcmp(arguments[1], "late") == 0)
        add_to_map(arguments[2]);
    return 0;
}
