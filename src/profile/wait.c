#include "profile/wait.h"

#define NAME_PREFIX "[waiting: "
#define NAMES(title, keyword)                                                                      \
    {                                                                                              \
        title, keyword, NAME_PREFIX title "]"                                                      \
    }

const struct wait_names wait_names[WAIT_COUNT] = {
    [WAIT_NONE] = {"running", "running", ""},
    [WAIT_SLEEP] = NAMES("sleep", "sleep"),
    [WAIT_IO] = NAMES("I/O", "io"),
    [WAIT_LOCK] = NAMES("lock", "lock"),
    [WAIT_GIL] = NAMES("GIL", "gil"),
    [WAIT_CHILD] = NAMES("child", "child"),
    [WAIT_PAGE_FAULT] = NAMES("page fault", "page-fault"),
    [WAIT_STOPPED] = NAMES("stopped", "stopped"),
    [WAIT_OTHER] = NAMES("other", "other"),
    [WAIT_RUN_QUEUE] = NAMES("run queue", "run-queue"),
    [WAIT_AWAIT] = NAMES("await", "await"),
    [WAIT_EVENT_LOOP] = NAMES("event loop", "event-loop"),
};

enum thread_state wait_state(enum wait wait)
{
    if (wait == WAIT_NONE)
        return STATE_RUNNING;
    return wait == WAIT_RUN_QUEUE || wait == WAIT_EVENT_LOOP ? STATE_RUNNABLE : STATE_WAITING;
}

stack_id profile_add_wait(struct profile *profile, stack_id stack, enum wait wait)
{
    struct function function = {
        .name = wait_names[wait].frame, .synthetic = SYNTHETIC_WAIT, .wait = wait};
    return profile_add_stack(profile, stack, profile_add_bare_frame(profile, &function));
}

enum wait wait_of_sample(const struct profile *profile, stack_id stack, enum thread_state state)
{
    enum wait wait = profile->has_waits
                         ? function_of_frame(profile, profile->stacks.items[stack].frame)->wait
                         : WAIT_NONE;
    if (wait || state == STATE_RUNNING)
        return wait;
    return state == STATE_RUNNABLE ? WAIT_RUN_QUEUE : WAIT_OTHER;
}
