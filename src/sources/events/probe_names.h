/*
 * The names of probes as events:
 *
 *     uprobe:[FILE:]FUNCTION    kprobe:FUNCTION    usdt:[FILE:]PROVIDER:NAME
 *
 * Fields may follow after blanks, each as [NAME=]ARGUMENT[:TYPE].
 */
#pragma once

#include "abi/probes.h"
#include "base/error.h"
#include "base/vector.h"

enum probe_kind {
    PROBE_OF_USER_FUNCTION,
    PROBE_OF_KERNEL_FUNCTION,
    PROBE_OF_USDT,
};

struct chosen_field {
    const char *name, *argument;
    uint8_t size; /* 0 to keep the argument's own type */
    bool is_signed, is_address, is_text;
};

struct chosen_probe {
    enum probe_kind kind;
    char *name;                  /* of the event: what was given, without the fields */
    char *words;                 /* holds the texts below */
    const char *file, *provider; /* or NULL */
    const char *pattern;
    struct chosen_field fields[FETCHES_MAX];
    size_t field_count; /* 0 for all arguments */
};

typedef VECTOR(struct chosen_probe) probe_list;

bool is_probe_name(const char *text);
/* One that is already there is skipped. */
bool probe_list_add(probe_list *probes, const char *text, struct error *error);
void probe_list_free(probe_list *probes);
