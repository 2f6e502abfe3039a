/*
 * The keys of --where and --by, and the values that a sample has for them. A key is built in, such
 * as `cpu` or `module`, or names a label or a tracepoint's field.
 *
 * To add a built-in key: give it a row in keys.c, and a row in docs/reference/filters.md.
 */
#pragma once

#include "base/buffer.h"
#include "profile/event.h"

/* Reaches a label that has the name of a built-in key. */
#define LABEL_PREFIX "label."

struct sample_key {
    char *name;
    const struct built_in_key *built_in;
    /* For a key whose values are paths: the end of one, by which it is shown. Or NULL. */
    const char *(*shorten)(const char *path);
    text_list conditions; /* of --where, each as "KEY=GLOB"; the texts are borrowed */
};

typedef VECTOR(struct sample_key) key_list;

/* Gives the key until the list next changes. One that is there already is not added. */
struct sample_key *key_list_add(key_list *keys, const char *name, size_t length);
struct sample_key *key_list_find(const key_list *keys, const char *name);
void key_list_free(key_list *keys);
/* Whether its value comes from the innermost function, and so depends on what is hidden. */
bool is_key_of_code(const char *name);
bool key_names_label(const struct sample_key *key, const char *label);

/* All that a key can ask of one sample or sum. */
struct keyed_sample {
    const struct profile *profile;
    const struct event *event;      /* its thread, type and stack have that profile's ids */
    const struct label_set *labels; /* of any profile */
    function_id leaf;     /* the innermost function that is shown; only for keys of code */
    function_id packaged; /* likewise, the innermost that is_in_python_package(), or 0 */
    bool is_for_filter;   /* a module then gives its path, and a function its bare name */
};

/* Takes one value, which is borrowed for the call. Embed it. */
struct value_sink {
    void (*accept)(struct value_sink *sink, const struct sample_label *label);
    struct buffer text; /* room for the value; the owner frees it */
};

/* Gives each value that the sample has for the key. */
void key_give_values(const struct sample_key *key, const struct keyed_sample *sample,
                     struct value_sink *sink);
/* Gives each field of a tracepoint's sample, under the key that finds it. */
void give_fields(const struct keyed_sample *sample, struct value_sink *sink);

/* Whether the key is built in, or the profile has such a label or field. */
bool key_is_known(const struct sample_key *key, const struct profile *profile);
/* Adds the built-in keys, and those of the profile. */
void list_keys(const struct profile *profile, struct string_pool *names);
