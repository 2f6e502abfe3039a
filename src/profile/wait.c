#include "profile/wait.h"

#include "base/system.h"

#define NAME_PREFIX "[waiting: "
#define NAMES(title, keyword)                                                                      \
    {                                                                                              \
        title, keyword, NAME_PREFIX title "]"                                                      \
    }

static const struct {
    const char *title, *keyword, *name;
} waits[WAIT_COUNT] = {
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
};

const char *wait_title(enum wait wait)
{
    return waits[wait].title;
}

const char *wait_keyword(enum wait wait)
{
    return waits[wait].keyword;
}

enum thread_state wait_state(enum wait wait)
{
    if (wait == WAIT_NONE)
        return STATE_RUNNING;
    return wait == WAIT_RUN_QUEUE ? STATE_RUNNABLE : STATE_WAITING;
}

enum wait wait_named(const char *name)
{
    if (name[0] != NAME_PREFIX[0])
        return WAIT_NONE;
    for (enum wait wait = 1; wait < WAIT_COUNT; wait++)
        if (strcmp(name, waits[wait].name) == 0)
            return wait;
    return WAIT_NONE;
}

stack_id profile_add_wait(struct profile *profile, stack_id stack, enum wait wait)
{
    struct location location = {
        .function = profile_add_function(profile, &(struct function){.name = waits[wait].name})};
    struct frame frame = {.locations = &location, .location_count = 1};
    return profile_add_stack(profile, stack, profile_add_frame(profile, &frame));
}

enum wait wait_of_sample(const struct profile *profile, stack_id stack, enum thread_state state)
{
    const struct frame *leaf = &profile->frames.items[profile->stacks.items[stack].frame];
    enum wait wait = leaf->location_count
                         ? wait_named(profile->functions.items[leaf->locations[0].function].name)
                         : WAIT_NONE;
    if (wait || state == STATE_RUNNING)
        return wait;
    return state == STATE_RUNNABLE ? WAIT_RUN_QUEUE : WAIT_OTHER;
}
