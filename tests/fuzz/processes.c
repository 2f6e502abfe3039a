/* What a live process tells us, through /proc and through sockets. */
#include "fuzz.h"

#include "base/system.h"
#include "process/identity.h"
#include "process/process_facts.h"
#include "process/thread_files.h"
#include "sources/agent/agent_socket.h"
#include "sources/kernel/cpus.h"
#include "sources/system_call.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* It is above the largest number that Linux gives out. */
#define MADE_UP_FOLDER "/proc/5000000/"

enum {
    MEMORY_SIZE = 4096,
};

static const char *made_up_file;

/* The linker sends our own calls of open() here, so that each file of that process is the input. */
int open_file(const char *path, int flags, ...) __asm__("__real_open64");
int open_any_file(const char *path, int flags, ...) __asm__("__wrap_open64");
int open_any_file(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return open_file(made_up_file && starts_with(path, MADE_UP_FOLDER) ? made_up_file : path, flags,
                     mode);
}

static void read_process(void)
{
    procfs_read_status(MADE_UP_PID, &(struct task_status){0});
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    if (procfs_read_mappings(MADE_UP_PID, MADE_UP_PID, &list))
        mapping_list_has_inode(&list, 5, "/memfd:");
    vector_for_each (mapping, &list.mappings)
        free(mapping_plain_path(mapping->path));
    CLEANUP(identity_free) struct identity identity = {0};
    identity_of_process(MADE_UP_PID, &identity);
    CLEANUP(process_facts_free) struct process_facts facts = {0};
    process_facts_read(MADE_UP_PID, &facts);
    process_facts_variable(&facts, "TMPDIR");
    process_facts_mention(&facts, "--perf");
}

static void read_thread(void)
{
    const struct task_id id = {MADE_UP_PID, MADE_UP_PID};
    thread_read_times(id, -1, &(struct thread_times){0});
    thread_read_stat(id, &(struct thread_stat){0});
    thread_switch_time(id);
    struct blocked_place place;
    if (thread_read_place(id, &place)) {
        system_call_wait(&place.call, &(struct known_python){0});
        system_call_futex(&place.call);
        system_call_can_restart(&place.call);
    }
    CLEANUP(id_list_free) struct id_list children = {0};
    procfs_list_children(MADE_UP_PID, MADE_UP_PID, &children);
}

void fuzz_proc(struct cursor bytes)
{
    made_up_file = file_holding(bytes);
    read_process();
    read_thread();
    AUTO_FREE char *start = text_of(cursor_over(bytes.bytes, min_u64(bytes.size, 16)));
    CLEANUP(id_list_free) struct id_list cpus = {0};
    cpus_parse(start, &cpus);
}

/* Our end of a pair of sockets, whose other end has sent this and hung up. */
static int socket_holding(struct cursor bytes, int file)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        abort();
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof file)];
    } control = {0};
    control.header = (struct cmsghdr){CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &file, sizeof file);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes.bytes, bytes.size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = file < 0 ? 0 : sizeof control};
    sendmsg(ends[1], &message, MSG_DONTWAIT);
    close(ends[1]);
    return ends[0];
}

/* The first two bytes say what memory comes with the hello: its seals, and its size. */
void fuzz_message(struct cursor bytes)
{
    int seals = cursor_u8(&bytes) & (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE);
    off_t size = (off_t)(cursor_u8(&bytes) % 3) * MEMORY_SIZE;
    AUTO_CLOSE int memory = size ? memfd_create("memory", MFD_CLOEXEC | MFD_ALLOW_SEALING) : -1;
    if (size && (ftruncate(memory, size) != 0 || fcntl(memory, F_ADD_SEALS, seals) != 0))
        abort();
    struct cursor message = cursor_slice(&bytes, cursor_remaining(&bytes));
    /* It listens nowhere: its only caller is put in by hand. */
    CLEANUP(agent_socket_close)
    struct agent_socket server = {.descriptor = -1, .listener = -1, .memory_size = MEMORY_SIZE};
    vector_push(&server.callers, socket_holding(message, memory));
    struct agent_arrival arrival;
    if (agent_socket_admit(&server, &arrival)) {
        free(copy_string(arrival.hello.name));
        *(volatile bool *)arrival.memory = agent_shares_pids(&arrival);
        munmap(arrival.memory, MEMORY_SIZE);
    }
}
