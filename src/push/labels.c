#include "push/labels.h"

#include "base/system.h"
#include "base/text.h"
#include "profile/command.h"

#define HOST "hostname"
#define RECORDER "stackwell_recorder"
#define DIGITS "0123456789"
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

enum {
    /* The server takes 30, among them its own and those of the samples. */
    LABELS_MAX = 20,
    KEY_SIZE_MAX = 1024,
    VALUE_SIZE_MAX = 2048,
};

static const char *value_of(const label_list *labels, const char *key, size_t key_size)
{
    vector_for_each (label, labels)
        if (strncmp(*label, key, key_size) == 0 && (*label)[key_size] == '=')
            return *label + key_size + 1;
    return NULL;
}

static bool is_valid_key(const char *key, size_t size)
{
    return size && size <= KEY_SIZE_MAX && strspn(key, PLAIN ".") == size &&
           !strchr(DIGITS ".", key[0]) && !starts_with(key, "__");
}

/* The server's syntax has no way to escape a comma or a brace. */
static bool is_valid_value(const char *value)
{
    CLEANUP(buffer_free) struct buffer printable = {0};
    buffer_add_printable(&printable, value);
    return value[strspn(value, " ")] && printable.size <= VALUE_SIZE_MAX &&
           !strpbrk(value, ",{}") && strcmp(buffer_text(&printable), value) == 0;
}

bool labels_add(label_list *labels, const char *label, struct error *error)
{
    size_t size = strcspn(label, "=");
    if (!label[size])
        return fail_usage(error, "For example: --label service_name=checkout",
                          "--label needs KEY=VALUE, not '%s'", label);
    if (!is_valid_key(label, size))
        return fail_usage(
            error, "Use up to 1,024 letters, digits, _ and dots. Start with a letter or one _.",
            "Pyroscope takes no label with the key '%.*s'", (int)size, label);
    if (!is_valid_value(label + size + 1))
        return fail_usage(error, "Use 1 to 2,048 bytes of printable UTF-8, with no comma or brace.",
                          "Pyroscope cannot take the value of the label %.*s", (int)size, label);
    if (value_of(labels, label, size))
        return fail_usage(error, "Give each key once.", "the label %.*s is given twice", (int)size,
                          label);
    if (labels->count == LABELS_MAX)
        return fail_usage(error, "Leave some out.", "there is room for only %d labels", LABELS_MAX);
    vector_push(labels, label);
    return true;
}

void keep_to_plain_characters(char *text, const char *also_allowed)
{
    for (; *text; text++)
        if (!strchr(PLAIN, *text) && !strchr(also_allowed, *text))
            *text = '_';
}

/* The program, the cgroup or "machine". The caller frees it. */
static char *service_of(const struct profile *profile, const char *fallback)
{
    const char *command = profile_property(profile, PROPERTY_COMMAND);
    if (!command)
        command = "";
    else if (strcmp(command, COMMAND_OF_MACHINE) == 0)
        command = "machine";
    else if (starts_with(command, COMMAND_OF_CGROUP))
        command += strlen(COMMAND_OF_CGROUP);
    bool is_quoted = *command == '\'';
    AUTO_FREE char *path = format_string(
        "%.*s", (int)strcspn(command + is_quoted, is_quoted ? "'" : " "), command + is_quoted);
    return format_string("%.255s", base_name(*base_name(path) ? path : fallback));
}

char *series_name(const label_list *labels, const struct profile *profile, const char *fallback,
                  unsigned recorder)
{
    /* Fewer characters may stand before the brace than in the label, which then overrides it. */
    const char *given = value_of(labels, SERVICE_KEY, strlen(SERVICE_KEY));
    AUTO_FREE char *service = given ? copy_string(given) : service_of(profile, fallback);
    keep_to_plain_characters(service, "-./");
    CLEANUP(buffer_free) struct buffer list = {0};
    vector_for_each (label, labels)
        buffer_printf(&list, ",%s", *label);
    const char *host = profile_property(profile, PROPERTY_HOST);
    if (host && is_valid_value(host) && !value_of(labels, HOST, strlen(HOST)))
        buffer_printf(&list, "," HOST "=%s", host);
    if (recorder > 1 && !value_of(labels, RECORDER, strlen(RECORDER)))
        buffer_printf(&list, "," RECORDER "=%u", recorder);
    return format_string("%s{%s}", *service ? service : "unknown",
                         list.size ? buffer_text(&list) + 1 : "");
}
