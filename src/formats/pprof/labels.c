#include "formats/pprof/parser.h"

#include "profile/labels.h"

#include <inttypes.h>
#include <stdio.h>

enum meaning {
    MEANS_NOTHING,
    MEANS_STATE,
    MEANS_PID,
    MEANS_TID,
    MEANS_PROCESS,
    MEANS_THREAD,
    MEANING_COUNT
};

/* The first of each is the one that we write. */
static const char *const spellings[MEANING_COUNT][4] = {
    [MEANS_STATE] = {LABEL_STATE},
    [MEANS_PID] = {LABEL_PID, "process_id", "process id"},
    [MEANS_TID] = {LABEL_TID, "thread_id", "thread id"},
    [MEANS_PROCESS] = {LABEL_PROCESS, "process_name", "comm"},
    [MEANS_THREAD] = {LABEL_THREAD, "thread_name", "thread name", "thread_comm"},
};

struct pprof_key {
    enum meaning meaning;
    bool is_known;
    bool is_as_we_write_it;
    bool is_needed, is_listed;
};

static enum meaning meaning_of(const char *key)
{
    for (enum meaning meaning = MEANS_STATE; meaning < MEANING_COUNT; meaning++)
        for (size_t i = 0; i < COUNT_OF(*spellings) && spellings[meaning][i]; i++)
            if (strcmp(key, spellings[meaning][i]) == 0)
                return meaning;
    return MEANS_NOTHING;
}

bool pprof_label_names_task(const char *key)
{
    return meaning_of(key) > MEANS_STATE;
}

static struct pprof_key *key_at(struct parser *parser, size_t position, const char *name)
{
    if (position >= parser->keys.count)
        vector_resize(&parser->keys, position + 1);
    struct pprof_key *key = &parser->keys.items[position];
    if (!key->is_known) {
        key->is_known = true;
        key->meaning = meaning_of(name);
        key->is_as_we_write_it = key->meaning && strcmp(name, spellings[key->meaning][0]) == 0;
        key->is_needed = filters_need_label(parser->reading->label_filters, name);
    }
    return key;
}

/* A number may have been written as text. */
static bool read_id(int32_t *id, const char *text, uint64_t number)
{
    char *end = NULL;
    number = *text ? strtoull(text, &end, 10) : number;
    *id = number <= INT32_MAX && (!end || !*end) ? (int32_t)number : -1;
    return *id >= 0;
}

/* Tells whether the sample's thread or state now holds all that the label says. */
static bool take_meaning(struct parser *parser, enum meaning meaning, const char *text,
                         uint64_t number)
{
    switch (meaning) {
    case MEANS_PID:
        return read_id(&parser->process.pid, text, number);
    case MEANS_TID:
        return read_id(&parser->thread.tid, text, number);
    case MEANS_PROCESS:
        parser->process.name = text;
        return !number;
    case MEANS_THREAD:
        parser->thread.name = text;
        return !number;
    case MEANS_STATE:
        if (strcmp(text, "waiting") != 0 && strcmp(text, "runnable") != 0)
            return false;
        parser->state = strcmp(text, "waiting") == 0 ? STATE_WAITING : STATE_RUNNABLE;
        return parser->file_is_ours;
    default:
        return false;
    }
}

void pprof_read_label(struct parser *parser, struct cursor message)
{
    struct profile *profile = parser->reading->profile;
    struct wire_numbers fields = pprof_numbers(parser, message);
    struct sample_label label = {.key = pprof_string(parser, fields.of[LABEL_KEY], message),
                                 .value = pprof_string(parser, fields.of[LABEL_STRING], message),
                                 .unit = ""};
    if (parser->failed)
        return;
    struct pprof_key *key = key_at(parser, (size_t)fields.of[LABEL_KEY], label.key);
    uint64_t number = fields.of[LABEL_NUMBER];
    if (take_meaning(parser, key->meaning, label.value, number) && key->is_as_we_write_it)
        return;
    if (!key->is_needed) {
        /* The key alone, for the message that lists the known ones. */
        if (!key->is_listed)
            profile_add_label_set(profile, &(struct sample_label){.key = label.key}, 1);
        key->is_listed = true;
        return;
    }
    if (parser->labels.count == SAMPLE_LABELS_MAX)
        pprof_fail(parser, message, "is one label too many for a sample");
    /* A 0 without a unit cannot be told from an empty text, and pprof takes it for no value. */
    label.is_number = !*label.value && (number || fields.of[LABEL_UNIT]);
    if (label.is_number) {
        char digits[24];
        snprintf(digits, sizeof digits, "%" PRId64, (int64_t)number);
        label.value = profile_intern(profile, digits);
        label.unit = pprof_string(parser, fields.of[LABEL_UNIT], message);
    }
    vector_push(&parser->labels, label);
}
