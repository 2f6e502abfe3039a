/*
 * Collects the methods that EventPipe's events describe, and spells their names as .NET's own
 * jitdump does. A method's event may come before those of its module and its assembly.
 */
#pragma once

#include "runtimes/dotnet/nettrace.h"

struct listed_method {
    uint64_t time; /* 0 if it was there before the session */
    uint64_t start, size;
    uint64_t module;
    bool is_precompiled;
    bool is_collectible; /* it may be freed, and other code put in its place */
    size_t assembly_at;  /* where its assembly's name belongs in `name` */
    char *name;
};

typedef VECTOR(struct listed_method) method_list;

/* A zeroed one is empty. */
struct method_events {
    bool has_whole_rundown; /* its last event has come, so the runtime has dropped none */
    struct map modules;     /* to the ids of their assemblies */
    struct map assemblies;
    method_list waiting;
};

void method_events_free(struct method_events *events);

void method_events_accept(struct method_events *events, const struct nettrace_event *event);
/* Takes those whose assembly is known, oldest first. */
method_list method_events_take(struct method_events *events);
void method_list_free(method_list *methods);
