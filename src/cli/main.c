/*
 * Finds the command and runs it. Signals and the environment are left as they were found, since a
 * command that is recorded inherits them.
 */
#include "cli/command.h"
#include "runtimes/runtime.h"

#include <nss.h>
#include <string.h>

static const struct command *const commands[] = {
    &record_command, &trace_command, &report_command, &top_command,    &convert_command,
    &diff_command,   &dump_command,  &doctor_command, &python_command,
};

static void describe_program(struct buffer *help)
{
    buffer_add_string(help, "Usage: stackwell COMMAND [OPTIONS]\n"
                            "\n"
                            "Profiles kernel, native, Python and .NET code in one stack.\n"
                            "\n"
                            "Commands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (commands[i]->summary)
            buffer_printf(help, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    buffer_add_string(help, "\n"
                            "Example:\n"
                            "  stackwell record -o profile.html -- python3 app.py\n"
                            "\n"
                            "`stackwell help COMMAND` gives a command's options, and\n"
                            "`stackwell --version` the version.\n");
}

static const struct command *find_command(const char *name, struct error *error)
{
    CLEANUP(buffer_free) struct buffer names = {0};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (name && strcmp(commands[i]->name, name) == 0)
            return commands[i];
        if (commands[i]->summary)
            buffer_printf(&names, "%s%s", i ? ", " : "", commands[i]->name);
    }
    if (name)
        fail_usage(error, NULL, "there is no command '%s'", name);
    else
        fail_usage(error, NULL, "usage: stackwell COMMAND [OPTIONS]");
    fail_remedy(error, "The commands are: %s. See `stackwell --help`.", buffer_text(&names));
    return NULL;
}

/*
 * A static program must load no shared library, since one of the machine's own would bring a second
 * C library into the process. This keeps NSS from loading any.
 */
static void prepare_static_program(void)
{
    if (!STACKWELL_STATIC)
        return;
    static const char *const databases[] = {"passwd", "group", "initgroups"};
    for (size_t i = 0; i < COUNT_OF(databases); i++)
        __nss_configure_lookup(databases[i], "files");
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (servers && *servers)
        print_warning("this static program cannot load libdebuginfod, so it ignores "
                      "DEBUGINFOD_URLS");
}

int main(int count, char **arguments)
{
    const char *word = count > 1 ? arguments[1] : NULL;
    for (size_t i = 0; count == 3 && runtimes[i]; i++)
        if (runtimes[i]->helper_command && strcmp(word, runtimes[i]->helper_command) == 0)
            return runtimes[i]->run_helper((int32_t)strtol(arguments[2], NULL, 10));
    bool wants_help = word && equals_any(word, (const char *[]){"help", "--help", "-h"}, 3);
    CLEANUP(buffer_free) struct buffer text = {0};
    if (word && equals_any(word, (const char *[]){"version", "--version", "-V"}, 3)) {
        buffer_add_string(&text, "stackwell " STACKWELL_VERSION "\n");
        return print_output(&text);
    }
    if (wants_help && count == 2) {
        describe_program(&text);
        return print_output(&text);
    }
    struct error error;
    const struct command *command = find_command(wants_help ? arguments[2] : word, &error);
    if (!command)
        return print_failure(&error);
    prepare_static_program();
    return wants_help ? print_help(command) : command->run(arguments + 1);
}
