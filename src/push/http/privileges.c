#include "push/http/privileges.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NOBODY = 65534
};

static bool is_root(void)
{
    return getuid() == 0 || geteuid() == 0;
}

uid_t unprivileged_user(void)
{
    return is_root() ? NOBODY : geteuid();
}

static bool become_nobody(void)
{
    return setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
           setresuid(NOBODY, NOBODY, NOBODY) == 0;
}

/* A user who is not root can have them from setcap or from systemd. */
static bool clear_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) == 0;
}

bool give_up_privileges(struct error *error)
{
    return ((!is_root() || become_nobody()) && clear_capabilities() &&
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0) ||
           fail_errno(error,
                      "Run it as another user than root, or allow CAP_SETUID and CAP_SETGID.",
                      "cannot give up root before pushing");
}
