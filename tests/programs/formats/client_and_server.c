/*
 * Something for each of Trace Compass's views of the kernel. The process "client" sends 10 requests
 * over TCP to the thread "worker" of the process "server", which spends 5 ms on each. Then it
 * sleeps for 30 ms, calls getppid() 100 times, touches 4 MiB, and shares a CPU with its thread
 * "rival". Given a file, it also writes 1 MiB there and reads half of that, past the page cache.
 */
#define _GNU_SOURCE
#include "../record/burn.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void check(int is_good)
{
    if (!is_good)
        abort();
}

static void *work(void *listener)
{
    prctl(PR_SET_NAME, "worker");
    int connection = accept(*(int *)listener, NULL, NULL);
    for (char request; read(connection, &request, 1) == 1;) {
        burn(0.005);
        check(write(connection, &request, 1) == 1);
    }
    return NULL;
}

static void *compete(void *unused)
{
    prctl(PR_SET_NAME, "rival");
    burn(0.03);
    return unused;
}

static void ask_server(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    check(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0 &&
          getsockname(listener, (void *)&address, &size) == 0);
    if (fork() == 0) {
        prctl(PR_SET_NAME, "server");
        pthread_t worker;
        pthread_create(&worker, NULL, work, &listener);
        _exit(pthread_join(worker, NULL));
    }
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    check(connect(connection, (void *)&address, size) == 0);
    for (char request = 0; request < 10; request++)
        check(write(connection, &request, 1) == 1 && read(connection, &request, 1) == 1);
    close(connection);
    wait(NULL);
}

int main(int count, char **arguments)
{
    prctl(PR_SET_NAME, "client");
    ask_server();
    usleep(30000);
    for (int i = 0; i < 100; i++)
        getppid();
    char *pages = mmap(NULL, 4 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 1, 4 << 20);
    if (count > 1) {
        int file = open(arguments[1], O_RDWR | O_CREAT | O_DIRECT, 0600);
        check(pwrite(file, pages, 1 << 20, 0) == 1 << 20 &&
              pread(file, pages, 1 << 19, 0) == 1 << 19);
    }
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    check(sched_setaffinity(0, sizeof here, &here) == 0);
    pthread_t rival;
    pthread_create(&rival, NULL, compete, NULL);
    burn(0.03);
    return pthread_join(rival, NULL);
}
