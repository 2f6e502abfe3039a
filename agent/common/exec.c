/*
 * Takes this library out of LD_PRELOAD for a program that could not load it, and whose loader would
 * say so on its standard error: one in another root, of a user who may not read it, or of another
 * word size.
 *
 * All of this can run in the child of vfork(), so it keeps to the stack.
 */
#include "common/common.h"
#include "common/seccomp.h"

#include <alloca.h>
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="
#ifdef SYS_access
#define ACCESS_CALL SYS_access
#else
#define ACCESS_CALL SYS_faccessat
#endif

static const char *own_path;
static const unsigned char *own_header;
static __typeof__(execve) *real_execve, *real_execvpe;
static __typeof__(posix_spawn) *real_spawn, *real_spawnp;

__attribute__((constructor(101))) static void look_up(void)
{
    Dl_info own;
    if (dladdr(&own_path, &own)) {
        own_path = own.dli_fname;
        own_header = own.dli_fbase;
    }
    real_execvpe = find_real("execvpe");
    real_spawn = find_real("posix_spawn");
    real_spawnp = find_real("posix_spawnp");
    real_execve = find_real("execve");
}

/* By its path, or by its name where that path has a space. */
static bool is_own(const char *item, size_t length)
{
    const char *slash = strrchr(own_path, '/');
    const char *name = memchr(item, '/', length) || !slash ? own_path : slash + 1;
    return strlen(name) == length && memcmp(name, item, length) == 0;
}

/* Where our library stands in a variable, if that is LD_PRELOAD. */
static const char *find_own_item(const char *variable)
{
    if (!own_path || strncmp(variable, PRELOAD, strlen(PRELOAD)) != 0)
        return NULL;
    for (const char *item = variable + strlen(PRELOAD); *item; item += strspn(item, ": ")) {
        size_t length = strcspn(item, ": ");
        if (is_own(item, length))
            return item;
        item += length;
    }
    return NULL;
}

static bool has_other_word_size(const char *path)
{
    unsigned char header[EI_CLASS + 1] = "";
    long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0)
        return false;
    syscall(SYS_read, file, header, sizeof header);
    syscall(SYS_close, file);
    return memcmp(header, ELFMAG, SELFMAG) == 0 && header[EI_CLASS] != own_header[EI_CLASS];
}

static bool finds_other_word_size(const char *name)
{
    const char *folders = variable_named("PATH") ?: "/bin:/usr/bin";
    size_t room = strnlen(folders, PATH_MAX) + strnlen(name, NAME_MAX) + 2;
    char *path = alloca(room);
    for (size_t length; *folders; folders += length + (folders[length] == ':')) {
        length = strcspn(folders, ":");
        if (length + strlen(name) + 2 > room)
            return false;
        char *end = mempcpy(path, folders, length);
        memcpy(length ? mempcpy(end, "/", 1) : end, name, strlen(name) + 1);
        if (access(path, X_OK) == 0)
            return has_other_word_size(path);
    }
    return false;
}

struct start {
    const char *name;
    bool searches;
    char *const *arguments, *const *environment;
    /* For posix_spawn(). */
    bool spawns;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

/* It makes only such calls as the loader would, in case there is a filter that we have not seen. */
static __attribute__((noinline)) bool cannot_load(const char *name, bool searches)
{
    if (!name || !seccomp_allows(ACCESS_CALL) || !seccomp_allows(SYS_openat) ||
        !seccomp_allows(SYS_read) || !seccomp_allows(SYS_close))
        return false;
    int saved = errno;
    bool cannot =
        access(own_path, R_OK) != 0 ||
        (searches && !strchr(name, '/') ? finds_other_word_size(name) : has_other_word_size(name));
    errno = saved;
    return cannot;
}

/* Inlined, so that the usual way ends in a jump and leaves no frame of ours. */
ABI_INLINE int start_as_it_is(struct start start)
{
    if (start.spawns)
        return (start.searches ? real_spawnp : real_spawn)(start.pid, start.name, start.actions,
                                                           start.attributes, start.arguments,
                                                           start.environment);
    return (start.searches ? real_execvpe : real_execve)(start.name, start.arguments,
                                                         start.environment);
}

static __attribute__((noinline)) int start_without(struct start start, size_t index,
                                                   const char *item)
{
    char *const *environment = start.environment;
    size_t count = index;
    while (environment[count])
        count++;
    char **changed = alloca((count + 1) * sizeof *changed);
    memcpy((void *)changed, (const void *)environment, (count + 1) * sizeof *changed);
    char *variable = alloca(strlen(environment[index]) + 1);
    const char *rest = item + strcspn(item, ": ");
    memcpy(mempcpy(variable, environment[index], (size_t)(item - environment[index])), rest,
           strlen(rest) + 1);
    changed[index] = variable;
    start.environment = changed;
    return start_as_it_is(start);
}

ABI_INLINE int start_program(struct start start)
{
    if (!real_execve)
        look_up();
    for (size_t i = 0; start.environment && start.environment[i]; i++) {
        const char *item = find_own_item(start.environment[i]);
        if (item && cannot_load(start.name, start.searches))
            return start_without(start, i, item);
    }
    return start_as_it_is(start);
}

static int start_listed(struct start start, const char *first, va_list others, bool has_environment)
{
    size_t count = 1;
    va_list counted;
    va_copy(counted, others);
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char **arguments = alloca(count * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(others, char *);
    start.arguments = arguments;
    start.environment = has_environment ? va_arg(others, char *const *) : environ;
    return start_program(start);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved

EXPORTED int execve(const char *path, char *const *arguments, char *const *environment)
{
    return start_program((struct start){path, .arguments = arguments, environment});
}

EXPORTED int execvpe(const char *name, char *const *arguments, char *const *environment)
{
    return start_program((struct start){name, true, .arguments = arguments, environment});
}

EXPORTED int execv(const char *path, char *const *arguments)
{
    return execve(path, arguments, environ);
}

EXPORTED int execvp(const char *name, char *const *arguments)
{
    return execvpe(name, arguments, environ);
}

#define LISTED(function, searching, has_environment)                                               \
    EXPORTED int function(const char *path, const char *first, ...)                                \
    {                                                                                              \
        va_list others;                                                                            \
        va_start(others, first);                                                                   \
        int result = start_listed((struct start){path, .searches = (searching)}, first, others,    \
                                  has_environment);                                                \
        va_end(others);                                                                            \
        return result;                                                                             \
    }
LISTED(execl, false, false)
LISTED(execlp, true, false)
LISTED(execle, false, true)

#define SPAWNING(function, searching)                                                              \
    EXPORTED int function(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions, \
                          const posix_spawnattr_t *attributes, char *const *arguments,             \
                          char *const *environment)                                                \
    {                                                                                              \
        return start_program((struct start){name, searching, arguments, environment, true, pid,    \
                                            actions, attributes});                                 \
    }
SPAWNING(posix_spawn, false)
SPAWNING(posix_spawnp, true)

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
