/*
 * What the parts of the pprof reader share. Samples refer to what may come after them, so the file
 * is read twice: once for the tables, and once for the samples.
 *
 * As with a cursor, a fault marks the parser as failed and gives a harmless value, so `failed` need
 * be tested only before a result is passed on.
 */
#pragma once

#include "formats/pprof/pprof.h"
#include "formats/pprof/pruning.h"
#include "formats/pprof/schema.h"
#include "formats/pprof/wire.h"
#include "resolve/offline/mapped_code.h"

/* The messages of one kind, as they are in the file. */
struct message_table {
    VECTOR(struct cursor) rows;
    id_list small_ids;    /* by id: the position plus one, or 0. Nearly all files count from 1. */
    struct map large_ids; /* positions */
};

#define NO_POSITION SIZE_MAX

/* What a function of the file was taken for when a location last used it. */
struct known_function {
    bool is_known;
    enum code_kind kind; /* of that location, like the module */
    module_id module;
    function_id id; /* 0 if it has no name */
    const char *file;
};

#define NO_COLUMN SIZE_MAX

struct column {
    struct event_type type;
    type_id id;
    size_t position;       /* among the values of a sample */
    size_t count_position; /* of the column with its number of samples, or NO_COLUMN */
    uint64_t scale;        /* from the file's unit to the type's */
    bool has_decreases;
};

typedef VECTOR(struct column) column_list;

struct known_call {
    uint64_t location;
    stack_id stack;    /* that ends there */
    bool has_kept_one; /* see stack_of_sample() */
};

struct parser {
    struct reading *reading;
    struct error *error; /* gets the first fault */
    bool failed;

    struct arena arena;
    uint64_t size; /* of the tables */
    VECTOR(const char *) strings;
    struct message_table sample_types, mappings, locations, functions;
    number_list comments;
    struct wire_numbers numbers, period_type;

    bool file_is_ours;
    const char *program;   /* names a process that has no name, or is NULL */
    const char *cpu_event; /* another name for the column "cpu", or NULL */
    column_list columns;
    struct mapped_code code;
    struct pruner pruner;
    VECTOR(frame_id) frames; /* by the position of their location; 0 until it is used */
    VECTOR(struct known_function) known_functions; /* by position */
    VECTOR(struct location) lines;
    VECTOR(struct pprof_key) keys; /* by the position of their string */

    /* Of the sample before, since many begin alike. The root comes first. */
    VECTOR(struct known_call) calls;
    struct process last_process;
    struct thread last_thread;
    thread_id last_thread_id;

    /* Of the present sample */
    number_list ids, values;
    struct process process;
    struct thread thread;
    enum thread_state state;
    VECTOR(struct sample_label) labels;
};

/* Names the offset of the message. */
void pprof_fail(struct parser *parser, struct cursor message, const char *problem);
void pprof_add_to_tables(struct parser *parser, struct wire_field field);
struct wire_numbers pprof_numbers(struct parser *parser, struct cursor message);
/* NO_POSITION if no row has the id. */
static inline size_t pprof_position(const struct message_table *table, uint64_t id)
{
    if (id < table->small_ids.count && table->small_ids.items[id])
        return table->small_ids.items[id] - 1;
    const union map_value *found = map_find(&table->large_ids, id);
    return found ? (size_t)found->number : NO_POSITION;
}

/* These two fail at the message that holds the reference. */
const char *pprof_string(struct parser *parser, uint64_t index, struct cursor referrer);
size_t pprof_find(struct parser *parser, const struct message_table *table, uint64_t id,
                  struct cursor referrer);

/*
 * Makes event types of the columns of values, with the one that pprof would show first. A column
 * that only counts the samples of others is no event.
 */
void pprof_read_columns(struct parser *parser);
/* Gives `code` the file's mappings, in their order. */
void pprof_read_mappings(struct parser *parser);
/* The frame of a location, which is made when a sample first uses it. */
frame_id pprof_frame(struct parser *parser, uint64_t id, struct cursor sample);
/* Takes one label of the present sample. Some keys name its thread or its state. */
void pprof_read_label(struct parser *parser, struct cursor message);
