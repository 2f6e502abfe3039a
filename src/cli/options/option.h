/*
 * Options as data. A row gives an option's names, its value, its help and where the value goes. A
 * group is an array of rows that fill one structure, and a command lists the groups that it takes.
 * The parser and --help read the rows, and the manual page and the completions read --help.
 *
 * To add an option, add a row: to a shared group (groups.h), or to the command's own.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stddef.h>

enum option_kind {
    OPTION_IGNORED,
    OPTION_FLAG,    /* sets a bool */
    OPTION_TEXT,    /* the last value counts */
    OPTION_LIST,    /* each value is added to a text_list */
    OPTION_CUSTOM,  /* calls `read` */
    OPTION_OPERAND, /* ends the options, and is itself the first operand */
};

struct option_row {
    const char *syntax; /* "-o, --output OUT", "--json" or "-g"; NULL ends the group */
    const char *help;   /* wrapped when it is printed; NULL hides the option */
    enum option_kind kind;
    size_t offset;
    /* Gets the group's structure, and the value, which it may borrow. That is NULL for a flag. */
    bool (*read)(void *settings, const char *value, struct error *error);

    const char *alias;     /* another long name, without the dashes */
    const char *needs;     /* the syntax of an option without which this one is refused */
    const char *only_once; /* the remedy, if the option must not be repeated */
};

/* Where a row's value goes. The member's type decides how. */
#define INTO(type, member)                                                                         \
    .kind = _Generic(((type *)0)->member,                                                          \
        bool: OPTION_FLAG,                                                                         \
        const char *: OPTION_TEXT,                                                                 \
        text_list: OPTION_LIST),                                                                   \
    .offset = offsetof(type, member)
#define READ_BY(function) .kind = OPTION_CUSTOM, .read = (function)

/* A group as one command takes it. */
struct option_group {
    const char *title;             /* in the help; NULL continues the group before */
    const struct option_row *rows; /* NULL ends the list of groups */
    size_t offset;                 /* of the group's structure in the command's settings */
};

/* Seconds, or with a unit: 500ms, 2m, 1h. False unless it is positive. Gives nanoseconds. */
bool parse_duration(const char *text, uint64_t *duration);
