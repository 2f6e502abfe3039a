#include "formats/pprof/labels.h"

#include "formats/pprof/schema.h"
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

void pprof_labels_free(struct pprof_labels *labels)
{
    vector_free(&labels->keys);
    vector_free(&labels->others);
}

void pprof_labels_begin(struct pprof_labels *labels)
{
    labels->process = (struct process){.pid = -1, .parent_pid = -1};
    labels->thread = (struct thread){.tid = -1};
    labels->state = STATE_RUNNING;
    labels->others.count = 0;
}

static struct pprof_key *key_at(struct pprof_labels *labels, size_t position, const char *name)
{
    if (position >= labels->keys.count)
        vector_resize(&labels->keys, position + 1);
    struct pprof_key *key = &labels->keys.items[position];
    if (!key->is_known) {
        key->is_known = true;
        key->meaning = meaning_of(name);
        key->is_as_we_write_it = key->meaning && strcmp(name, spellings[key->meaning][0]) == 0;
        key->is_needed = filters_need_label(labels->reading->label_filters, name);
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
static bool take_meaning(struct pprof_labels *labels, enum meaning meaning, const char *text,
                         uint64_t number)
{
    switch (meaning) {
    case MEANS_PID:
        return read_id(&labels->process.pid, text, number);
    case MEANS_TID:
        return read_id(&labels->thread.tid, text, number);
    case MEANS_PROCESS:
        labels->process.name = text;
        return !number;
    case MEANS_THREAD:
        labels->thread.name = text;
        return !number;
    case MEANS_STATE:
        if (strcmp(text, "waiting") != 0 && strcmp(text, "runnable") != 0)
            return false;
        labels->state = strcmp(text, "waiting") == 0 ? STATE_WAITING : STATE_RUNNABLE;
        return labels->file_is_ours;
    default:
        return false;
    }
}

bool pprof_labels_add(struct pprof_labels *labels, struct cursor message, struct error *error)
{
    struct profile *profile = labels->reading->profile;
    struct wire_numbers fields;
    struct sample_label label = {.unit = ""};
    if (!wire_numbers_of(message, &fields))
        return pprof_fail(message, "is malformed", error);
    if (!pprof_string(labels->tables, fields.of[LABEL_KEY], message, &label.key, error) ||
        !pprof_string(labels->tables, fields.of[LABEL_STRING], message, &label.value, error))
        return false;
    struct pprof_key *key = key_at(labels, (size_t)fields.of[LABEL_KEY], label.key);
    uint64_t number = fields.of[LABEL_NUMBER];
    if (take_meaning(labels, key->meaning, label.value, number) && key->is_as_we_write_it)
        return true;
    if (!key->is_needed) {
        /* The key alone, for the message that lists the known ones. */
        if (!key->is_listed)
            profile_add_label_set(profile, &(struct sample_label){.key = label.key}, 1);
        key->is_listed = true;
        return true;
    }
    if (labels->others.count == SAMPLE_LABELS_MAX)
        return pprof_fail(message, "is one label too many for a sample", error);
    /* A 0 without a unit cannot be told from an empty text, and pprof takes it for no value. */
    label.is_number = !*label.value && (number || fields.of[LABEL_UNIT]);
    if (label.is_number) {
        char digits[24];
        snprintf(digits, sizeof digits, "%" PRId64, (int64_t)number);
        label.value = profile_intern(profile, digits);
        if (!pprof_string(labels->tables, fields.of[LABEL_UNIT], message, &label.unit, error))
            return false;
    }
    vector_push(&labels->others, label);
    return true;
}

void pprof_labels_end(struct pprof_labels *labels, const char *program, struct event *sum)
{
    struct profile *profile = labels->reading->profile;
    if (!labels->process.name)
        labels->process.name = program ? program : labels->thread.name;
    if (!labels->thread.name)
        labels->thread.name = labels->process.name;
    labels->thread.process = profile_add_process(profile, &labels->process);
    sum->thread = profile_add_thread(profile, &labels->thread);
    sum->labels = profile_add_label_set(profile, labels->others.items, labels->others.count);
    sum->sum.state = labels->state;
}
