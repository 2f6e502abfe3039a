/*
 * Takes apart the first line of a sample, in which every column is optional:
 *
 *     COMM PID/TID [CPU] MISC DATE TIME: PERIOD EVENT: TRACE ADDRESS SYMBOL (MODULE)
 *
 * A thread's name may look like any of the others. So the time or the event is sought first, and
 * the columns before it are read from right to left, which leaves the name.
 */
#pragma once

#include "formats/perf_script/words.h"

/* It points into the line. */
struct sample_line {
    struct word name;
    bool has_ids, has_time, has_period;
    bool is_side_band; /* PERF_RECORD_...: not a sample; `text` starts there */
    bool is_tracepoint;
    int32_t pid, tid, cpu; /* -1 if absent */
    uint64_t time, period;
    struct word event;  /* without its colon; empty if absent */
    size_t event_width; /* of its column; 0 if the columns are not padded */
    struct word text;   /* between the event and the frame */
    const char *frame;  /* the rest of the line from the sampled address on, or NULL */
};

/*
 * Any line gives a result. With `ids_are_padded`, a number that is too narrow for the column of a
 * thread's id is the end of its name.
 */
struct sample_line sample_line_parse(const char *line, bool ids_are_padded);
/* Only `text` and `frame`, from the end of the event on. The sample must tell its kind. */
void sample_line_parse_rest(const char *line, const char *rest, struct sample_line *sample);

/* Whether the word is near enough to the start of its line to be part of a thread's name. */
bool may_be_in_name(const char *line, struct word word);
/* The length of an event's name without modifiers such as ":u". */
size_t event_stem_length(struct word event);
/* Whether a word after the time, with its colon, is taken for the name of an event. */
bool is_event_column(struct word word);
