#include "process/identity.h"

#include "process/procfs.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef SYS_setgroups32
#define SYS_SETGROUPS SYS_setgroups32
#else
#define SYS_SETGROUPS SYS_setgroups
#endif

bool identity_of_process(pid_t pid, struct identity *identity)
{
    CLEANUP(buffer_free) struct buffer status = {0};
    if (!procfs_read(pid, "status", &status))
        return false;
    uint64_t user = procfs_last_number(status.bytes, "\nUid:", UINT64_MAX);
    uint64_t group = procfs_last_number(status.bytes, "\nGid:", UINT64_MAX);
    if (user == UINT64_MAX || group == UINT64_MAX)
        return false;
    identity->user = (uid_t)user;
    identity->group = (gid_t)group;
    char *end;
    for (const char *next = procfs_value(status.bytes, "\nGroups:");; next = end) {
        gid_t other = (gid_t)strtoul(next, &end, 10);
        if (end == next)
            return true;
        vector_push(&identity->groups, other);
    }
}

struct identity identity_of_user(uid_t user)
{
    enum {
        GROUPS_MAX = 1024,
        NO_GROUP = 65534,
    };
    const struct passwd *account = getpwuid(user);
    struct identity identity = {.user = user, .group = account ? account->pw_gid : NO_GROUP};
    int count = GROUPS_MAX;
    vector_reserve(&identity.groups, GROUPS_MAX);
    if (account &&
        getgrouplist(account->pw_name, identity.group, identity.groups.items, &count) > 0)
        identity.groups.count = (size_t)count;
    return identity;
}

void identity_free(struct identity *identity)
{
    vector_free(&identity->groups);
}

/* For this thread alone: the C library's setgroups() would change every thread. */
static bool assume(const struct identity *identity)
{
    bool groups_set = syscall(SYS_SETGROUPS, identity->groups.count, identity->groups.items) == 0;
    setfsgid(identity->group);
    setfsuid(identity->user);
    return groups_set && (uid_t)setfsuid(identity->user) == identity->user;
}

struct impersonation impersonate(const struct identity *identity)
{
    if (!identity)
        return (struct impersonation){.holds = true};
    struct impersonation as_user = {.own = {.user = geteuid(), .group = getegid()}};
    vector_resize(&as_user.own.groups, (size_t)getgroups(0, NULL));
    as_user.must_end = getgroups((int)as_user.own.groups.count, as_user.own.groups.items) >= 0;
    as_user.holds = as_user.must_end && assume(identity);
    return as_user;
}

void impersonation_end(struct impersonation *as_user)
{
    int cause = errno;
    if (as_user->must_end)
        assume(&as_user->own);
    identity_free(&as_user->own);
    errno = cause;
}
