/* python -m stackwell: records a Python program. The package's __main__ becomes this command. */
#include "cli/options/groups.h"
#include "recorder/files/file_consumer.h"

#include <unistd.h>

#define SEE_HELP "See `python -m stackwell --help`."

struct python_settings {
    struct recorder_config config;
    text_list command; /* the interpreter with its own options, and then the program */
};

static const struct option_row own_options[] = {
    {"-m MODULE", "run a module", .kind = OPTION_OPERAND},
    {"-c CODE", "run this code", .kind = OPTION_OPERAND},
    {"--interpreter WORD", NULL, INTO(struct python_settings, command)},
    {0},
};

static bool parse(char **arguments, struct python_settings *settings, struct error *error)
{
    char **words;
    if (!parse_options(&python_command, arguments, settings, &words, error))
        return false;
    if (!settings->command.count)
        return fail_usage(error, "For example: stackwell record -- python3 app.py",
                          "this command is only for `python -m stackwell`");
    if (!words[0] || (!words[1] && (strcmp(words[0], "-m") == 0 || strcmp(words[0], "-c") == 0)))
        return fail_usage(error, SEE_HELP, "give a script, -m MODULE or -c CODE");
    if (words[0][0] != '-' && access(words[0], F_OK) != 0)
        return fail_usage(error, SEE_HELP, "there is no script %s", words[0]);
    for (; *words; words++)
        vector_push(&settings->command, *words);
    vector_push(&settings->command, NULL);
    settings->config.command = (char *const *)settings->command.items;
    return true;
}

static int run(char **arguments)
{
    /* Under sudo, the script would otherwise run as the user who called that. */
    struct python_settings settings = {.config.as_root = true};
    struct error error;
    fill_closed_standard_descriptors();
    int status = parse(arguments, &settings, &error) ? record_to_files(&settings.config, &error)
                                                     : print_failure(&error);
    recorder_config_free(&settings.config);
    vector_free(&settings.command);
    return status;
}

static const struct option_group groups[] = {
    {"In place of a script", own_options, 0},
    {"Options", output_options, offsetof(struct python_settings, config.outputs)},
    {NULL, symfs_option, 0},
    {NULL, sampling_options, offsetof(struct python_settings, config)},
    {NULL, memory_options, offsetof(struct python_settings, config)},
    OUTPUT_FILTER_GROUPS(offsetof(struct python_settings, config.filters)),
    {0},
};

const struct command python_command = {
    .name = "python-main",
    .invocation = "python -m stackwell",
    .run = run,
    .options = groups,
    .runs_program = true,
    .usage =
        "Usage: python -m stackwell [OPTIONS] (SCRIPT | -m MODULE | -c CODE) [ARGUMENTS]\n"
        "       python -m stackwell COMMAND [ARGUMENTS]   the same as `stackwell COMMAND`\n"
        "       python -m stackwell --prefix    print the folder with the C header and libraries\n"
        "       python -m stackwell --version\n"
        "\n"
        "Profiles a Python program with its threads and children, and exits with its status.\n"
        "Without -o, it writes " DEFAULT_RECORDING ".\n",
    .describe_formats = describe_output_endings,
};
