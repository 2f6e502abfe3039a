/* The options of `record` and `convert` that push to Pyroscope. */
#include "cli/options/groups.h"
#include "push/labels.h"

#define PUSH "--push URL"
#define INTERVAL_MIN (100 * MILLISECOND)
/* A profile bears the time of its start, and the server takes none from over an hour ago. */
#define INTERVAL_MAX (1800 * SECOND)

enum {
    SPOOL_SIZE_MIN = 16 << 10
};

static bool read_label(void *settings, const char *text, struct error *error)
{
    struct push_options *options = settings;
    return labels_add(&options->labels, text, error);
}

const struct option_row push_options[] = {
    {PUSH, "send profiles to this server", INTO(struct push_options, url),
     .only_once = "Run it once for each server."},
    {"--label KEY=VALUE", "such as service_name=checkout; may be repeated", READ_BY(read_label),
     .needs = PUSH},
    {"--push-ca FILE", "trust this CA, and not those of the system",
     INTO(struct push_options, ca_file), .needs = PUSH},
    {"--push-credentials FILE",
     "NAME=VALUE lines, in place of these environment variables: STACKWELL_PUSH_USER and "
     "STACKWELL_PUSH_PASSWORD, or STACKWELL_PUSH_TOKEN; STACKWELL_PUSH_TENANT",
     INTO(struct push_options, credentials_file), .needs = PUSH},
    {0},
};

static bool read_interval(void *settings, const char *text, struct error *error)
{
    struct push_options *options = settings;
    return (parse_duration(text, &options->interval) && options->interval >= INTERVAL_MIN &&
            options->interval <= INTERVAL_MAX) ||
           fail_usage(error, "For example: --every 10s",
                      "--every needs a time from 100ms to 30m, not '%s'", text);
}

static bool read_spool(void *settings, const char *text, struct error *error)
{
    struct push_options *options = settings;
    options->spool_folder = text;
    return *text || fail_usage(error, "Name one.", "--spool needs a folder");
}

static bool read_spool_size(void *settings, const char *text, struct error *error)
{
    static const char *const suffixes[] = {"", "K", "M", "G"};
    struct push_options *options = settings;
    char *end;
    double number = strtod(text, &end);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        double bytes = number * (double)(UINT64_C(1) << 10 * i);
        if (strcasecmp(end, suffixes[i]) == 0 && bytes >= SPOOL_SIZE_MIN && bytes < 1e18) {
            options->spool_size = (uint64_t)bytes;
            return true;
        }
    }
    return fail_usage(error, "For example: --spool-size 200M",
                      "--spool-size needs a size of 16K or more, not '%s'", text);
}

const struct option_row continuous_push_options[] = {
    {"--every TIME", "how often to send one, until stopped (default 10s)", READ_BY(read_interval),
     .needs = PUSH},
    {"--spool FOLDER", "where they wait while the server is away", READ_BY(read_spool),
     .needs = PUSH},
    {"--spool-size SIZE", "how much may wait before the oldest are dropped (default 64M)",
     READ_BY(read_spool_size), .needs = PUSH},
    {0},
};
