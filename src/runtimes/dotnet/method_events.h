/*
 * Collects the methods that EventPipe's events describe, and spells their names as .NET's own
 * jitdump does. A method's event may come before those of its module and its assembly.
 */
#pragma once

#include "runtimes/dotnet/method_lines.h"
#include "runtimes/dotnet/nettrace.h"

struct listed_method {
    uint64_t time; /* 0 if it was there before the session */
    uint64_t start, size;
    uint64_t module;
    bool is_precompiled;
    bool is_collectible; /* it may be freed, and other code put in its place */
    size_t assembly_at;  /* where its assembly's name belongs in `name` */
    char *name;
    struct buffer details; /* for method_origin_read(); empty if its assembly names no PDB */

    uint64_t id;
    uint32_t row; /* in its assembly's metadata */
    struct buffer il_map;
};

typedef VECTOR(struct listed_method) method_list;

/* A zeroed one is empty. */
struct method_events {
    bool has_whole_rundown; /* its last event has come, so the runtime has dropped none */
    struct map modules, assemblies;
    method_list waiting;
    /* A new method's map of IL offsets follows its event. In a rundown, it comes before. */
    struct map unmapped; /* by thread: a copy of the last method, while it lacks one */
    uint64_t mapped_id;
    struct buffer early_map;
};

void method_events_free(struct method_events *events);

void method_events_accept(struct method_events *events, const struct nettrace_event *event);
/* Takes those whose assembly is known, oldest first. One whose map is late comes again with it. */
method_list method_events_take(struct method_events *events);
void method_list_free(method_list *methods);

/* Where a method is from. It borrows from the details. */
struct method_origin {
    const char *assembly_path;
    const char *pdb_path; /* as it was built */
    const uint8_t *pdb_id;
    uint32_t method;
    bool is_precompiled;
};

/* `map` stays empty if the runtime has sent none. */
bool method_origin_read(struct cursor details, struct method_origin *origin, il_map *map);
