#include "sources/events/probe_names.h"

#include "base/system.h"

#include <ctype.h>

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const char *const prefixes[] = {[PROBE_OF_USER_FUNCTION] = "uprobe:",
                                       [PROBE_OF_KERNEL_FUNCTION] = "kprobe:",
                                       [PROBE_OF_USDT] = "usdt:"};
static const char *const examples[] = {
    [PROBE_OF_USER_FUNCTION] = "For example: uprobe:parse_line, or uprobe:libc:open.",
    [PROBE_OF_KERNEL_FUNCTION] = "For example: kprobe:vfs_read.",
    [PROBE_OF_USDT] = "For example: usdt:python:gc__start, or usdt:libc:libc:setjmp."};

bool is_probe_name(const char *text)
{
    return starts_with_any(text, prefixes, COUNT_OF(prefixes));
}

static bool is_word(const char *text)
{
    return *text && !isdigit((unsigned char)*text) && !text[strspn(text, WORD_CHARACTERS)];
}

static bool read_type(struct chosen_field *field, const char *type)
{
    static const char *const widths[] = {"8", "16", "32", "64"};
    field->is_text = strcmp(type, "string") == 0;
    field->is_signed = *type == 's' && !field->is_text;
    field->is_address = *type == 'x';
    for (size_t i = 0; *type && strchr("sux", *type) && i < COUNT_OF(widths); i++)
        if (strcmp(type + 1, widths[i]) == 0)
            field->size = (uint8_t)(1 << i);
    return field->is_text || field->size;
}

static bool read_field(struct chosen_probe *probe, char *word, struct error *error)
{
    AUTO_FREE char *given = copy_string(word);
    struct chosen_field field = {0};
    char *sides = strsep(&word, ":");
    field.name = strsep(&sides, "=");
    field.argument = sides ?: field.name;
    if (!is_word(field.name) || !is_word(field.argument) || (word && !read_type(&field, word)))
        return fail_usage(error,
                          "Write it as in path=arg0:string. The other types are s8 to s64, u8 to "
                          "u64, and x8 to x64 for hexadecimal.",
                          "cannot make sense of the field '%s' of %s", given, probe->name);
    size_t texts = field.is_text;
    for (size_t i = 0; i < probe->field_count; i++) {
        texts += probe->fields[i].is_text;
        if (strcmp(probe->fields[i].name, field.name) == 0)
            return fail_usage(error, "Give each a name of its own, as in size=arg1.",
                              "%s has two fields '%s'", probe->name, field.name);
    }
    if (probe->field_count == FETCHES_MAX || texts > FETCHED_TEXTS_MAX)
        return fail_usage(error, "Leave some out.", "%s can have %d fields, and %d of them strings",
                          probe->name, FETCHES_MAX, FETCHED_TEXTS_MAX);
    probe->fields[probe->field_count++] = field;
    return true;
}

/* Cuts off what comes before the first colon that is not of C++'s "::". NULL if there is none. */
static const char *take_part(char **text)
{
    for (char *colon = *text; (colon = strchr(colon, ':')); colon += 2) {
        if (colon[1] == ':')
            continue;
        const char *part = *text;
        *colon = '\0';
        *text = colon + 1;
        return part;
    }
    return NULL;
}

static bool read_place(struct chosen_probe *probe, char *place, struct error *error)
{
    probe->file = take_part(&place);
    if (probe->kind == PROBE_OF_USDT) {
        probe->provider = take_part(&place);
        probe->provider = probe->provider ?: TAKE(probe->file);
    }
    probe->pattern = place;
    bool is_whole = probe->kind == PROBE_OF_USDT
                        ? probe->provider && *probe->provider
                        : probe->kind == PROBE_OF_USER_FUNCTION || !probe->file;
    return (is_whole && *place && !take_part(&place) && (!probe->file || *probe->file)) ||
           fail_usage(error, examples[probe->kind], "cannot make sense of the event '%s'",
                      probe->name);
}

bool probe_list_add(probe_list *probes, const char *text, struct error *error)
{
    struct chosen_probe probe = {.words = copy_string(text)};
    while (probe.kind < PROBE_OF_USDT && !starts_with(text, prefixes[probe.kind]))
        probe.kind++;
    char *rest = probe.words;
    char *place = strsep(&rest, " ");
    probe.name = copy_string(place);
    bool is_read = read_place(&probe, place + strlen(prefixes[probe.kind]), error);
    for (char *word; is_read && (word = strsep(&rest, " "));)
        is_read = !*word || read_field(&probe, word, error);
    bool is_new = true;
    vector_for_each (known, probes) {
        if (!is_read || strcmp(known->name, probe.name) != 0)
            continue;
        is_new = false;
        if (known->field_count || probe.field_count)
            is_read = fail_usage(error, "Give it once, with all its fields.",
                                 "the event %s is there twice", probe.name);
    }
    if (is_read && is_new) {
        vector_push(probes, probe);
        return true;
    }
    free(probe.name);
    free(probe.words);
    return is_read;
}

void probe_list_free(probe_list *probes)
{
    vector_for_each (probe, probes) {
        free(probe->name);
        free(probe->words);
    }
    vector_free(probes);
}
