#include "analysis/labels/keys.h"

#include "base/system.h"
#include "profile/field.h"
#include "profile/labels.h"
#include "profile/namesakes.h"
#include "profile/package.h"
#include "profile/wait.h"

struct built_in_key {
    const char *name;
    const char *name_in_perf; /* in `perf report --sort`, if that is another */
    /* Adds nothing if the sample does not say. Unless it is of code, a label then stands in. */
    void (*describe)(struct buffer *text, const struct keyed_sample *sample);
    bool is_of_code;
    const char *(*shorten)(const char *path);
};

static void describe_id(struct buffer *text, int32_t id)
{
    if (id >= 0)
        buffer_printf(text, "%d", id);
}

static void describe_process(struct buffer *text, const struct keyed_sample *sample)
{
    buffer_add_string(text, process_of_thread(sample->profile, sample->event->thread)->name);
}

static void describe_pid(struct buffer *text, const struct keyed_sample *sample)
{
    describe_id(text, process_of_thread(sample->profile, sample->event->thread)->pid);
}

static void describe_thread(struct buffer *text, const struct keyed_sample *sample)
{
    buffer_add_string(text, sample->profile->threads.items[sample->event->thread].name);
}

static void describe_tid(struct buffer *text, const struct keyed_sample *sample)
{
    describe_id(text, sample->profile->threads.items[sample->event->thread].tid);
}

static void describe_cpu(struct buffer *text, const struct keyed_sample *sample)
{
    if (sample->event->kind == EVENT_SAMPLE)
        describe_id(text, sample->event->cpu);
}

/* Every sample has a state, so here it is another tool's label that goes first. */
static void describe_state(struct buffer *text, const struct keyed_sample *sample)
{
    label_for_each (label, sample->labels)
        if (strcmp(label->key, "state") == 0)
            return;
    const struct event *event = sample->event;
    buffer_add_string(
        text,
        wait_names[wait_of_sample(sample->profile, stack_of_event(event), state_of_event(event))]
            .keyword);
}

static const struct function *leaf_of(const struct keyed_sample *sample)
{
    return &sample->profile->functions.items[sample->leaf];
}

static void describe_module(struct buffer *text, const struct keyed_sample *sample)
{
    const char *path = module_path_of(sample->profile, leaf_of(sample));
    buffer_add_string(text, sample->is_for_filter ? path : module_title(path));
}

static void describe_leaf_package(struct buffer *text, const struct keyed_sample *sample)
{
    describe_package(text, sample->profile,
                     &sample->profile->functions.items[sample->packaged ?: sample->leaf]);
}

static void describe_file(struct buffer *text, const struct keyed_sample *sample)
{
    buffer_add_string(text, leaf_of(sample)->file);
}

static void describe_function(struct buffer *text, const struct keyed_sample *sample)
{
    if (sample->is_for_filter)
        buffer_add_string(text, leaf_of(sample)->bare_name);
    else
        add_unique_name(text, leaf_of(sample));
}

static const struct built_in_key built_in_keys[] = {
    {"process", .describe = describe_process},
    {"pid", .describe = describe_pid},
    {"thread", "comm", .describe = describe_thread},
    {"tid", .describe = describe_tid},
    {"cpu", .describe = describe_cpu},
    {"state", .describe = describe_state},
    {"module", "dso", describe_module, .is_of_code = true, .shorten = module_title},
    {"package", .describe = describe_leaf_package, .is_of_code = true},
    {"file", "srcfile", describe_file, .is_of_code = true, .shorten = base_name},
    {"function", "sym", describe_function, .is_of_code = true},
};

static const struct built_in_key *built_in_key_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(built_in_keys); i++) {
        const struct built_in_key *key = &built_in_keys[i];
        if (strcmp(name, key->name) == 0 ||
            (key->name_in_perf && strcmp(name, key->name_in_perf) == 0))
            return key;
    }
    return NULL;
}

struct sample_key *key_list_add(key_list *keys, const char *name, size_t length)
{
    AUTO_FREE char *given = format_string("%.*s", (int)length, name);
    const struct built_in_key *built_in = built_in_key_named(given);
    const char *own_name = built_in ? built_in->name : given;
    if (!key_list_find(keys, own_name))
        vector_push(keys, (struct sample_key){copy_string(own_name), built_in,
                                              .shorten = built_in ? built_in->shorten : NULL});
    return key_list_find(keys, own_name);
}

struct sample_key *key_list_find(const key_list *keys, const char *name)
{
    vector_for_each (key, keys)
        if (strcmp(key->name, name) == 0)
            return key;
    return NULL;
}

void key_list_free(key_list *keys)
{
    vector_for_each (key, keys) {
        free(key->name);
        vector_free(&key->conditions);
    }
    vector_free(keys);
}

bool is_key_of_code(const char *name)
{
    const struct built_in_key *built_in = built_in_key_named(name);
    return built_in && built_in->is_of_code;
}

bool key_names_label(const struct sample_key *key, const char *label)
{
    return strcmp(key->name, label) == 0 || (starts_with(key->name, LABEL_PREFIX) &&
                                             strcmp(key->name + strlen(LABEL_PREFIX), label) == 0);
}

/* "sched_wakeup" of "sched:sched_wakeup" */
static const char *short_name_of(const struct event_type *type)
{
    return strchr(type->name, ':') ? strchr(type->name, ':') + 1 : type->name;
}

static bool is_qualified(const char *name, const char *event, const char *field)
{
    size_t length = strlen(event);
    return strncmp(name, event, length) == 0 && name[length] == '.' &&
           strcmp(name + length + 1, field) == 0;
}

/* As in perf, a field that has the name of a built-in key needs its event: "sched_wakeup.pid". */
static bool names_field(const struct sample_key *key, const struct event_type *type,
                        const char *field)
{
    return !key->built_in &&
           (strcmp(key->name, field) == 0 || is_qualified(key->name, type->name, field) ||
            is_qualified(key->name, short_name_of(type), field));
}

static const struct field *field_of_key(const struct sample_key *key, const struct event_type *type)
{
    for (uint32_t i = 0; i < type->field_count; i++)
        if (names_field(key, type, type->fields[i].name))
            return &type->fields[i];
    return NULL;
}

static char *key_of_field(const struct event_type *type, const char *field)
{
    return built_in_key_named(field) ? format_string("%s.%s", short_name_of(type), field)
                                     : copy_string(field);
}

/* False if there is no text to give. */
static bool give_text(struct value_sink *sink, const char *key)
{
    bool has_text = *buffer_text(&sink->text);
    if (has_text)
        sink->accept(sink, &(struct sample_label){key, buffer_text(&sink->text), "", false});
    sink->text.size = 0;
    return has_text;
}

/* NULL for what has no payload. */
static const struct event_type *type_of_payload(const struct keyed_sample *sample)
{
    const struct event *event = sample->event;
    return event->kind == EVENT_SAMPLE && event->sample.payload_size
               ? &sample->profile->types.items[event->sample.type]
               : NULL;
}

static bool give_field(const struct keyed_sample *sample, const struct field *field,
                       const char *key, struct value_sink *sink)
{
    struct cursor payload = payload_of_sample(type_of_payload(sample), &sample->event->sample);
    describe_field(&sink->text, field, field_bytes(field, payload));
    return give_text(sink, key);
}

/* Gives the fields in perf's printed text that the key names, or all for NULL. False if none. */
static bool give_printed_fields(const struct keyed_sample *sample, const struct sample_key *key,
                                struct value_sink *sink)
{
    const struct event_type *type = type_of_payload(sample);
    if (!type || !type_has_printed_fields(type))
        return false;
    AUTO_FREE char *text =
        field_copy_text(field_bytes(type->fields, payload_of_sample(type, &sample->event->sample)));
    bool has_given = false;
    const char *name;
    const char *value;
    for (char *rest = text; next_printed_field(&rest, &name, &value);) {
        if (key && !names_field(key, type, name))
            continue;
        AUTO_FREE char *own_key = key ? NULL : key_of_field(type, name);
        buffer_add_string(&sink->text, value);
        has_given |= give_text(sink, key ? key->name : own_key);
    }
    return has_given;
}

void key_give_values(const struct sample_key *key, const struct keyed_sample *sample,
                     struct value_sink *sink)
{
    if (key->built_in)
        key->built_in->describe(&sink->text, sample);
    const struct event_type *type = type_of_payload(sample);
    const struct field *field = type ? field_of_key(key, type) : NULL;
    if (field ? give_field(sample, field, key->name, sink) : give_text(sink, key->name))
        return;
    if (key->built_in ? key->built_in->is_of_code : give_printed_fields(sample, key, sink))
        return;
    label_for_each (label, sample->labels)
        if (*label->value && key_names_label(key, label->key))
            sink->accept(sink, &(struct sample_label){key->name, label->value, label->unit,
                                                      label->is_number});
}

void give_fields(const struct keyed_sample *sample, struct value_sink *sink)
{
    const struct event_type *type = type_of_payload(sample);
    if (!type || give_printed_fields(sample, NULL, sink))
        return;
    for (uint32_t i = 0; i < type->field_count; i++) {
        if (field_is_common(&type->fields[i]))
            continue;
        AUTO_FREE char *key = key_of_field(type, type->fields[i].name);
        give_field(sample, &type->fields[i], key, sink);
    }
}

bool key_is_known(const struct sample_key *key, const struct profile *profile)
{
    vector_for_each (type, &profile->types)
        if (field_of_key(key, type))
            return true;
    vector_for_each (set, &profile->label_sets)
        label_for_each (label, set)
            if (key_names_label(key, label->key))
                return true;
    /* A recording may yet get these. */
    static const char *const reported[] = {LABEL_TYPE, LABEL_OWNER, LABEL_GENERATION, LABEL_REASON};
    vector_for_each (type, &profile->types)
        for (size_t i = 0;
             type->attributes & (TYPE_REPORTED | TYPE_ALLOCATED) && i < COUNT_OF(reported); i++)
            if (key_names_label(key, reported[i]))
                return true;
    return key->built_in || key_names_label(key, LABEL_GIL) || key_names_label(key, LABEL_TASK) ||
           key_names_label(key, LABEL_AWAITED_BY);
}

void list_keys(const struct profile *profile, struct string_pool *names)
{
    for (size_t i = 0; i < COUNT_OF(built_in_keys); i++)
        string_pool_intern(names, built_in_keys[i].name);
    vector_for_each (set, &profile->label_sets)
        label_for_each (label, set)
            string_pool_intern(names, label->key);
    vector_for_each (type, &profile->types)
        for (uint32_t i = 0; i < type->field_count; i++) {
            AUTO_FREE char *key = key_of_field(type, type->fields[i].name);
            if (!field_is_common(&type->fields[i]))
                string_pool_intern(names, key);
        }
}
