#include "sampler/base/libc.h"

#include "common/common.h"
#include "common/got_patching.h"

#include <dlfcn.h>

static struct real_functions real;
static bool interposed, is_redirected;

static bool is_own(const void *address)
{
    Dl_info found;
    Dl_info own;
    return dladdr(address, &found) && dladdr(&real, &own) && found.dli_fbase == own.dli_fbase;
}

/* Other libraries' constructors can call us before our own has run. */
const struct real_functions *real_functions(void)
{
    if (real.exit)
        return &real;
    real.pthread_create = find_real("pthread_create");
    real.pthread_sigmask = find_real("pthread_sigmask");
    real.sigaction = find_real("sigaction");
    real.signal = find_real("signal");
    real.sigaltstack = find_real("sigaltstack");
    real.dlclose = find_real("dlclose");
    real.exit = find_real("_exit");
    return &real;
}

/* Before any thread or signal handler can need them, since dlsym() takes a lock. */
__attribute__((constructor(101))) static void look_up_early(void)
{
    real_functions();
    interposed = is_own(dlsym(RTLD_DEFAULT, "pthread_sigmask"));
}

bool is_interposed(void)
{
    return interposed;
}

/* It leaves alone a function that another library stands in front of. */
void interpose_late(void)
{
    static const char *const names[] = {
        "__sysv_signal",   "_exit",     "dlclose",     "mlockall",
        "prctl",           "prlimit",   "prlimit64",   "pthread_create",
        "pthread_sigmask", "setrlimit", "setrlimit64", "sigaction",
        "sigaltstack",     "signal",    "sigprocmask", "syscall",
    };
    Dl_info own;
    void *library =
        !interposed && dladdr(names, &own) ? dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return;
    struct redirection list[sizeof names / sizeof *names] = {0};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (dlsym(RTLD_DEFAULT, names[i]) == find_real(names[i]))
            list[i] = (struct redirection){.name = names[i], .own = dlsym(library, names[i])};
    is_redirected = redirect_imports(list, sizeof list / sizeof *list);
}

bool sees_calls(void)
{
    return interposed || is_redirected;
}
