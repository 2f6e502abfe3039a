/* stackwell record: samples a target into files, or for a server. */
#include "cli/options/record.h"
#include "recorder/caller.h"
#include "recorder/files/file_consumer.h"
#include "recorder/push_consumer.h"

static int run(int count, char **arguments)
{
    CLEANUP(record_options_free) struct record_options options = {0};
    struct error error;
    int status;
    fill_closed_standard_descriptors();
    bool done = record_options_parse(count, arguments, &options, &error);
    if (!done)
        status = print_failure(&error);
    else if (options.help)
        status = print_help(&record_command);
    else if (options.config.push.url)
        done = record_and_push(&options.config, &status, &error);
    else
        done = record_to_files(&options.config, &status, &error);
    if (options.config.target.kind == TARGET_CALLER)
        caller_reply(done ? NULL : &error, NULL);
    return status;
}

const struct command record_command = {
    .name = "record",
    .summary = "sample a command, running processes or the whole machine",
    .describe = record_options_describe,
    .run = run,
};
