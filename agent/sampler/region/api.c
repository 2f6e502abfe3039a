/* The functions of stackwell.h. */
#include "stackwell.h"

#include "common/common.h"
#include "sampler/region/region.h"
#include "sampler/timing/trigger.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    PATHS_MAX = 32
};

/* A caller that was built against another version has a shorter or a longer structure. */
static int read_options(const struct stackwell_options *given, struct stackwell_options *options)
{
    *options = (struct stackwell_options){0};
    if (!given)
        return 0;
    if (given->size < sizeof given->size || given->size > 4096)
        return region_fail(EINVAL,
                           "the options have no valid size\nSet options.size = sizeof options.");
    memcpy(options, given, given->size < sizeof *options ? given->size : sizeof *options);
    unsigned known_flags = STACKWELL_ALL_FRAMES | STACKWELL_LINES | STACKWELL_NO_SOURCE |
                           STACKWELL_WALL | STACKWELL_MEMORY | STACKWELL_CALLS;
    bool is_newer = options->flags & ~known_flags;
    for (size_t i = sizeof *options; i < given->size; i++)
        is_newer |= ((const char *)given)[i] != 0;
    return is_newer
               ? region_fail(EINVAL, "the options ask for something that this version lacks\nZero "
                                     "the whole structure before filling it in.")
               : 0;
}

static int start(const char *path, const struct stackwell_options *options)
{
    const char *arguments[2 * PATHS_MAX + 24] = {"stackwell", "record", "--serve"};
    const char **next = arguments + 3;
    char frequency[16];
    snprintf(frequency, sizeof frequency, "%u", options->frequency);
    const char *const pairs[][2] = {
        {"-o", path}, {"--to", options->format}, {"-F", options->frequency ? frequency : NULL}};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        if (pairs[i][1])
            next = mempcpy(next, pairs[i], sizeof pairs[i]);
    for (size_t i = 0; options->more_paths && options->more_paths[i]; i++) {
        if (i == PATHS_MAX)
            return region_fail(EINVAL, "too many outputs\nEnd more_paths with NULL.");
        *next++ = "-o";
        *next++ = options->more_paths[i];
    }
    if (options->flags & STACKWELL_ALL_FRAMES)
        *next++ = "--all-frames";
    if (options->flags & STACKWELL_LINES)
        *next++ = "--lines";
    if (options->flags & STACKWELL_NO_SOURCE)
        *next++ = "--no-source";
    if (options->flags & STACKWELL_WALL)
        *next++ = "--wall";
    if (options->flags & STACKWELL_MEMORY)
        *next++ = "--memory";
    if (options->flags & STACKWELL_CALLS)
        *next++ = "--calls";
    int result = region_start(arguments, (struct sample_filter){0});
    if (!result)
        region_hook_python(NULL);
    return result;
}

EXPORTED int stackwell_start(const char *path, const struct stackwell_options *options)
{
    EXCLUSIVELY();
    struct stackwell_options known;
    int result = read_options(options, &known);
    return result ? result : start(path, &known);
}

EXPORTED int stackwell_stop(void)
{
    EXCLUSIVELY();
    return region_stop();
}

EXPORTED const char *stackwell_message(void)
{
    return region_message();
}

EXPORTED void stackwell_add_thread(void)
{
    trigger_add_own_thread();
}

/* The rest is for the Python package, which comes with this library. See region.h. */

EXPORTED int stackwell_private_start(const char *const *arguments);
EXPORTED int stackwell_private_start(const char *const *arguments)
{
    EXCLUSIVELY();
    return region_start(arguments, (struct sample_filter){0});
}

EXPORTED void stackwell_private_hook_python(const char *own_folder);
EXPORTED void stackwell_private_hook_python(const char *own_folder)
{
    EXCLUSIVELY();
    region_hook_python(own_folder);
}

EXPORTED const char *stackwell_private_failure(void);
EXPORTED const char *stackwell_private_failure(void)
{
    return region_failure();
}

EXPORTED const char *stackwell_private_warning(size_t index);
EXPORTED const char *stackwell_private_warning(size_t index)
{
    return region_warning(index);
}

EXPORTED const char *stackwell_private_location(const char *path);
EXPORTED const char *stackwell_private_location(const char *path)
{
    return region_location_of(path);
}

/* With these two, the workers of multiprocessing join a region. */

EXPORTED size_t stackwell_private_invitation(const void **bytes);
EXPORTED size_t stackwell_private_invitation(const void **bytes)
{
    *bytes = region_invitations();
    return sizeof(struct region_invitations);
}

EXPORTED int stackwell_private_join(const void *bytes, size_t size);
EXPORTED int stackwell_private_join(const void *bytes, size_t size)
{
    EXCLUSIVELY();
    struct region_invitations invitations;
    if (size != sizeof invitations)
        return -EINVAL;
    memcpy(&invitations, bytes, size);
    int result = region_join(&invitations);
    if (!result)
        region_hook_python(NULL);
    return result;
}
