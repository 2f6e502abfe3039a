#include "cli/options/push.h"

#include "base/system.h"
#include "push/labels.h"

#define DEFAULT_INTERVAL (10 * SECOND)
#define INTERVAL_MIN (100 * MILLISECOND)
/* A profile bears the time of its start, and the server takes none from over an hour ago. */
#define INTERVAL_MAX (1800 * SECOND)

enum {
    DEFAULT_SPOOL_SIZE = 64 << 20,
    SPOOL_SIZE_MIN = 16 << 10,
};

void describe_push_options(struct buffer *help, bool continuous)
{
    buffer_add_string(help, "For Grafana Pyroscope:\n");
    buffer_add_string(
        help, continuous ? "  --push URL           send profiles there until stopped; no file "
                           "unless -o is given\n"
                           "  --every TIME         how often (default 10s)\n"
                           "  --spool FOLDER       where they wait while the server is away\n"
                           "  --spool-size SIZE    how much may wait before the oldest are dropped "
                           "(default 64M)\n"
                         : "  --push URL           send the profile there\n");
    buffer_add_string(
        help, "  --label KEY=VALUE    such as service_name=checkout; may be repeated\n"
              "  --push-ca FILE       trust this CA, and not those of the system\n"
              "  --push-credentials FILE\n"
              "                       NAME=VALUE lines, in place of these environment variables:\n"
              "                       STACKWELL_PUSH_USER and STACKWELL_PUSH_PASSWORD, or\n"
              "                       STACKWELL_PUSH_TOKEN; STACKWELL_PUSH_TENANT\n"
              "\n");
}

static bool parse_interval(const char *text, uint64_t *interval, struct error *error)
{
    return (parse_duration(text, interval) && *interval >= INTERVAL_MIN &&
            *interval <= INTERVAL_MAX) ||
           fail_usage(error, "For example: --every 10s",
                      "--every needs a time from 100ms to 30m, not '%s'", text);
}

static bool parse_size(const char *text, uint64_t *size, struct error *error)
{
    static const char *const suffixes[] = {"", "K", "M", "G"};
    char *end;
    double number = strtod(text, &end);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        double bytes = number * (double)(UINT64_C(1) << 10 * i);
        if (strcasecmp(end, suffixes[i]) == 0 && bytes >= SPOOL_SIZE_MIN && bytes < 1e18) {
            *size = (uint64_t)bytes;
            return true;
        }
    }
    return fail_usage(error, "For example: --spool-size 200M",
                      "--spool-size needs a size of 16K or more, not '%s'", text);
}

bool apply_push_option(struct push_options *options, int option, const char *value,
                       struct error *error)
{
    switch (option) {
    case OPTION_PUSH:
        if (options->url)
            return fail_usage(error, "Run it once for each server.", "--push is given twice");
        options->url = value;
        return true;
    case OPTION_LABEL:
        return labels_add(&options->labels, value, error);
    case OPTION_PUSH_CREDENTIALS:
        options->credentials_file = value;
        return true;
    case OPTION_PUSH_CA:
        options->ca_file = value;
        return true;
    case OPTION_EVERY:
        return parse_interval(value, &options->interval, error);
    case OPTION_SPOOL:
        options->spool_folder = value;
        return *value || fail_usage(error, "Name one.", "--spool needs a folder");
    default:
        return parse_size(value, &options->spool_size, error);
    }
}

bool complete_push_options(struct push_options *options, struct error *error)
{
    const char *given = options->labels.count       ? "--label"
                        : options->credentials_file ? "--push-credentials"
                        : options->ca_file          ? "--push-ca"
                        : options->interval         ? "--every"
                        : options->spool_folder     ? "--spool"
                        : options->spool_size       ? "--spool-size"
                                                    : NULL;
    options->interval = options->interval ? options->interval : DEFAULT_INTERVAL;
    options->spool_size = options->spool_size ? options->spool_size : DEFAULT_SPOOL_SIZE;
    return options->url || !given ||
           fail_usage(error, "Add --push URL, or leave it out.", "%s applies only to --push",
                      given);
}

void push_options_free(struct push_options *options)
{
    vector_free(&options->labels);
}
