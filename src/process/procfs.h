/* What /proc says about live processes: their threads, status, mappings and namespaces. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "process/mapped_file.h"

enum {
    TASK_NAME_SIZE = 64
};

struct task_id {
    int32_t pid, tid;
};

struct id_list {
    VECTOR(int32_t) ids;
};

void id_list_free(struct id_list *list);
bool id_list_contains(const struct id_list *list, int32_t id);

/* These append. */
void procfs_list_processes(struct id_list *pids);
void procfs_list_threads(int32_t pid, struct id_list *tids);
/* A cgroup's file of members, or the like. It leaves out ourselves and those already listed. */
void procfs_list_ids_in(const char *path, struct id_list *list);
void procfs_list_children(int32_t pid, int32_t tid, struct id_list *pids);
bool procfs_has_thread(int32_t pid, int32_t tid);

/* "/proc/ID/NAME" */
struct proc_path {
    char path[80];
};

struct proc_path proc_path(int32_t id, const char *name);
/* Appends /proc/ID/NAME, which a NUL then follows even if this fails. Sets errno. */
bool procfs_read(int32_t id, const char *name, struct buffer *contents);
/* What follows a label such as "\nUid:" in the text of a status file, or "". */
const char *procfs_value(const char *status, const char *label);
/* The last number on that line: the id in the innermost namespace, or that for the file system. */
uint64_t procfs_last_number(const char *status, const char *label, uint64_t fallback);

/* What getauxval() would give in a process of our own word size. */
uint64_t procfs_auxiliary_value(int32_t tid, unsigned long type);

struct task_status {
    char name[TASK_NAME_SIZE];
    int32_t pid, parent_pid;
    int32_t inner_tid;  /* in its own PID namespace */
    int32_t tracer_tid; /* or 0 */
    bool is_running, is_stopped, is_zombie;
    uint64_t blocked_signals, pending_signals;
    uint64_t seccomp_filters; /* before Linux 5.9, any number of them counts as one */
};

/* Of a process or of one thread. False if it is gone. */
bool procfs_read_status(int32_t tid, struct task_status *status);

/* The main thread, or another if that has ended; 0 if the process has. */
int32_t procfs_live_thread(int32_t pid);
/* By a signal. Any thread will do, since one that is being traced does not say so. */
bool procfs_is_stopped(int32_t pid);

struct mapping_list {
    VECTOR(struct memory_mapping) mappings; /* the executable ones */
    VECTOR(struct memory_mapping) of_files; /* all that have a file, executable or not */
    struct buffer text;                     /* holds their paths */
};

void mapping_list_free(struct mapping_list *list);
/* Takes "start-end rwxp offset major:minor inode   path" apart. False unless it is executable. */
bool procfs_parse_mapping(char *line, struct memory_mapping *mapping);
/* The executable mappings, as one thread sees them. False, with errno set, on failure. */
bool procfs_read_mappings(int32_t pid, int32_t tid, struct mapping_list *list);
/* The same from an open file, which is empty after the process's exit or exec. */
bool procfs_read_mappings_from(int maps, int32_t pid, int32_t tid, struct mapping_list *list);

/* Fills in a list from its text. `listed_at` is as in struct memory_mapping. */
void mapping_list_parse(struct mapping_list *list, int32_t pid, int32_t tid, uint64_t listed_at);
/* The executable one around an address, or NULL. */
const struct memory_mapping *mapping_list_find(const struct mapping_list *list, uint64_t address);
/* Among all mappings, executable or not. `path` may be just its beginning. */
bool mapping_list_has_inode(const struct mapping_list *list, uint64_t inode, const char *path);

/* The number of our own namespace of each kind, or 0 if that is the machine's first. */
uint32_t procfs_nested_pid_namespace(void);
uint32_t procfs_nested_user_namespace(void);

/* Fails unless the numbers in /proc are those of our own PID namespace. */
bool procfs_check(struct error *error);
