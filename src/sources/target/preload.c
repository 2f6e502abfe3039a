#include "sources/target/preload.h"

#include "base/own_library.h"
#include "base/system.h"
#include "sources/target/carried_library.h"
#include "sources/target/program.h"

#include <inttypes.h>
#include <stdlib.h>

bool preload_check(const char *command, const char *library_title,
                   const struct preload_remedies *remedies, struct error *error)
{
    switch (program_kind_of(command)) {
    case PROGRAM_STATIC:
        return fail(error, remedies->if_static, "%s is statically linked, so %s cannot enter it",
                    command, library_title);
    case PROGRAM_FOREIGN:
        return fail(error, remedies->if_foreign, "%s is for another architecture than %s", command,
                    library_title);
    case PROGRAM_PRIVILEGED:
        return fail(error, remedies->if_privileged,
                    "%s is setuid or has capabilities, so %s cannot enter it", command,
                    library_title);
    default:
        return true;
    }
}

/* As the command would get it so far: another source may have set it too. */
static const char *value_of_variable(const struct buffer *variables, const char *name)
{
    const char *value = getenv(name);
    size_t length = strlen(name);
    for (size_t next = 0; next < variables->size; next += strlen(variables->bytes + next) + 1)
        if (starts_with(variables->bytes + next, name) && variables->bytes[next + length] == '=')
            value = variables->bytes + next + length + 1;
    return value ?: "";
}

static void append_to_variable(struct buffer *variables, const char *name, const char *item)
{
    AUTO_FREE char *others = copy_string(value_of_variable(variables, name));
    buffer_printf(variables, "%s=%s%s%s%c", name, others, *others ? ":" : "", item, '\0');
}

bool preload_add(struct buffer *variables, const char *name, struct error *error)
{
    AUTO_FREE char *library =
        STACKWELL_STATIC ? carried_library_unpack(name, error) : own_library_find(name, error);
    if (!library)
        return false;
    /* The loader splits LD_PRELOAD at spaces too, but not its search path. */
    bool has_space = strchr(library, ' ');
    append_to_variable(variables, "LD_PRELOAD", has_space ? base_name(library) : library);
    library[base_name(library) - library] = '\0';
    if (has_space)
        append_to_variable(variables, "LD_LIBRARY_PATH", library);
    return true;
}

void preload_invite(struct buffer *variables, const char *variable,
                    const struct agent_invitation *invitation)
{
    buffer_printf(variables, "%s=%" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 "%c",
                  variable, invitation->socket, invitation->token, invitation->period,
                  invitation->filters, invitation->permitted, '\0');
}
