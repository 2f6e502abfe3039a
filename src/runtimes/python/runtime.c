/*
 * CPython's row in the table of runtimes. Its frames come from the samplers' own walker, so all
 * that is left is greenlet, and the perf map of `-X perf` for perf.data and the perf sampler.
 */
#include "runtimes/runtime.h"

#include "base/system.h"
#include "runtimes/python/greenlet.h"

#define PREFIX "py::"

/* "py::function:/path/file.py" */
static bool read_name(const char *listed, struct jit_name *name)
{
    const char *colon = starts_with(listed, PREFIX) ? strchr(listed + strlen(PREFIX), ':') : NULL;
    if (!colon)
        return false;
    buffer_add(&name->name, listed + strlen(PREFIX), (size_t)(colon - listed) - strlen(PREFIX));
    buffer_add_string(&name->file, colon + 1);
    name->is_trampoline = true;
    return true;
}

const struct runtime python_runtime = {
    .name = "CPython",
    .kind = CODE_PYTHON,
    .open_image = greenlet_open,
    .close_image = greenlet_close,
    .read_name = read_name,
    .correct_step = greenlet_correct_step,
};
