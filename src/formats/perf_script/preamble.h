/* The lines that are no part of any sample, and what the first samples say about the rest. */
#pragma once

#include "base/cursor.h"
#include "profile/profile.h"

struct preamble {
    bool in_command; /* the recorded command line may go on over several lines */
    size_t event_count;
    const char *event; /* the last one that the header names */
};

/*
 * Whether it is a comment, as --header prints. Its facts go into the profile, unless that is NULL.
 */
bool preamble_take_line(struct preamble *preamble, const char *line, struct profile *profile);

/* Whether perf wrote this line to standard error, which had been redirected with its output. */
bool is_perf_message(const char *line);

struct text_layout {
    bool is_perf_script;
    bool has_sample_lines; /* false for call chains and nothing else */
    bool has_times, has_events;
    bool ids_are_padded; /* see sample_line_parse() */
};

struct text_layout text_layout_of(struct cursor head);
