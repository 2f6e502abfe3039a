/* What the user and a Pyroscope server give us. Nothing here makes a connection. */
#include "fuzz.h"

#include "cli/options/groups.h"
#include "perf/counter_names.h"
#include "profile/command.h"
#include "push/continuous/spool.h"
#include "push/http/answer.h"
#include "push/http/destination.h"
#include "recorder/config.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

/* The spool is in the working folder. The checksum is put right unless the name's size is odd. */
static void read_spool(struct cursor name_bytes, struct cursor contents)
{
    static struct spool spool;
    if (!spool.path &&
        !spool_open(&spool, &(struct push_options){.spool_folder = "spool"}, 1, &(struct error){0}))
        abort();
    AUTO_FREE char *name = text_of(name_bytes);
    AUTO_CLOSE int file =
        strchr(name, '/')
            ? -1
            : openat(spool.folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    uint32_t checksum = (uint32_t)(crc32_z(0, contents.bytes, contents.size) + strlen(name) % 2);
    if (file < 0 || !write_all(file, &checksum, contents.size ? sizeof checksum : 0) ||
        !write_all(file, contents.bytes, contents.size))
        return;
    CLEANUP(spool_entry_free) struct spool_entry entry = NO_SPOOL_ENTRY;
    CLEANUP(part_free) struct part part = {0};
    CLEANUP(part_list_free) part_list smaller = {0};
    if (spool_take(&spool, &entry) && spool_read(&entry, &part))
        part_split(&part, &smaller);
    unlinkat(spool.folder, name, 0);
}

/* The parts are the credentials, the answer after its status and delay, and a file's name and text.
 */
void fuzz_push(struct cursor bytes)
{
    CLEANUP(credentials_free) struct credentials credentials = {0};
    credentials_read(&credentials, file_holding(next_part(&bytes)), &(struct error){0});
    struct cursor response = next_part(&bytes);
    long status = cursor_u16(&response);
    uint64_t delay = cursor_u64(&response);
    AUTO_FREE char *text =
        text_of(cursor_over(response.bytes + response.position, cursor_remaining(&response)));
    credentials_blot_out(&credentials, text);
    struct answer answer = answer_of_status("the server", status, delay, text);
    retry_delay(&answer, 1 + delay % 64);
    struct cursor name = next_part(&bytes);
    read_spool(name, next_part(&bytes));
}

static void parse_for_record(char *option, char *value)
{
    char *arguments[] = {"record", option, value, "--push=URL", "--", "COMMAND", NULL};
    CLEANUP(recorder_config_free) struct recorder_config config = {0};
    char **command;
    parse_options(&record_command, arguments, &config, &command, &(struct error){0});
}

/* Regular expressions and globs are left out, since the C library parses them. */
void fuzz_option(struct cursor bytes)
{
    static char *const of_record[] = {"-F",      "-c",           "-d",     "--sampler",
                                      "--every", "--spool-size", "--label"};
    AUTO_FREE char *value = text_of(bytes);
    for (size_t i = 0; i < COUNT_OF(of_record); i++)
        parse_for_record(of_record[i], value);

    struct error error;
    CLEANUP(filters_free) struct filters filters = {0};
    static char *const of_filters[] = {"--pid", "--time", "--state", "--where", "--by"};
    static const struct option_group groups[] = {
        INPUT_FILTER_GROUPS(0), {NULL, grouping_options, 0}, {0}};
    for (size_t i = 0; i < COUNT_OF(of_filters); i++)
        parse_options(&(struct command){.name = "report", .options = groups},
                      (char *[]){"report", of_filters[i], value, NULL}, &filters, &(char **){0},
                      &error);
    vector_push(&filters.threads, value);
    free(filters_describe(&filters));
    free(command_without_arguments(value));

    diff_command.run((char *[]){"diff", "--fail-above", value, NULL});
    diff_command.run((char *[]){"diff", "--per", value, NULL});
    CLEANUP(destination_free) struct destination destination = {0};
    destination_load(&destination, &(struct push_options){.url = value}, &error);

    CLEANUP(profile_free_indirect) struct profile *profile = profile_new();
    event_list events = {0};
    /* Any other name with a colon would be looked for in this machine's tracefs. */
    AUTO_FREE char *counter = format_string("%.*s", (int)strcspn(value, ":"), value);
    if (!strchr(value, ':') ||
        (!strchr(value, ',') && counter_named(counter, &(uint32_t){0}, &(uint64_t){0})))
        events_add(&events, value, &(struct event_rate){.frequency = 1}, profile, &error);
    vector_free(&events);
}
