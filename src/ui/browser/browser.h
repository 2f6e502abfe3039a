/* The interactive view of a profile, for `report` and `top`. The caller opens the terminal. */
#pragma once

#include "resolve/offline/disk_code.h"
#include "ui/browser/outline.h"
#include "ui/browser/scroller.h"
#include "ui/report/listing.h"

/* What `top` adds. Its weights fade, so they are shown only as shares. */
struct live_status {
    struct buffer state;   /* "live", "paused" */
    struct buffer samples; /* how many there have been */
    bool awaits_names;     /* many samples are held back until their frames have names */
    bool has_output;
    struct buffer output; /* the latest of a launched command, as it came */
};

enum browser_request {
    REQUEST_NONE,
    REQUEST_QUIT,
    REQUEST_PAUSE, /* or resume */
    REQUEST_RESET,
};

struct table_page {
    struct outline outline;
    struct scroller scroller;
    bool is_pinned; /* the user has chosen a row, which the cursor follows through updates */
};

/* One function whose source or instructions are open, or were before a callee was entered. */
struct source_visit {
    uint64_t function; /* key_of_function() */
    bool shows_instructions;
    struct scroller scroller;
};

struct source_page {
    VECTOR(struct source_visit) visits;
    struct line_costs costs; /* of the last visit */
    struct annotations annotations;
    const char *symfs; /* borrowed; may be NULL */
    struct disk_code disk;
    listing rows;
    struct buffer search;
};

enum text_kind {
    TEXT_NONE,
    TEXT_HELP,
    TEXT_INFORMATION,
    TEXT_OUTPUT,
};

struct text_page {
    enum text_kind kind;
    struct scroller scroller;
    size_t last_top; /* at which the end is in sight */
    bool follows_end;
};

/* Zeroed and with `live` and its selection's filters set, it is ready. It borrows those. */
struct browser {
    const struct live_status *live; /* NULL for a recording */
    struct selection selection;
    struct table_page table;
    struct source_page source; /* covers the table while it has visits */
    struct text_page text;     /* covers both */
    struct buffer own_code;    /* the rows of ui/report/own_table.h, which stand above the table */
    bool hides_own_code;
    struct buffer *prompt; /* the text that is being typed, or NULL */
    char *message;         /* shown until the next key */
};

void browser_free(struct browser *browser);

/* As selection_set_input(). A later call keeps the user's place. */
bool browser_set_input(struct browser *browser, const struct tally *tally, struct error *error);
void browser_draw(struct browser *browser);
enum browser_request browser_press(struct browser *browser, uint32_t key);

/* All of that for stacks with all their frames. Opens the terminal, and gives it back when the user
 * quits. */
bool browse_recording(const struct filters *filters, const char *symfs, const struct totals *whole,
                      struct error *error);
