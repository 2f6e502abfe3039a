/* Takes apart the lines of a call chain. The results point into the text, which is cut up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "ADDRESS SYMBOL+0x12 (MODULE)" */
struct frame_line {
    uint64_t address;
    char *symbol; /* without its offset; "" if perf did not know or print it */
    char *module; /* likewise */
};

/* "  FILE:LINE", which -F +srcline puts under a frame. */
struct source_line {
    char *file; /* "" if unknown */
    uint32_t line;
};

/* For both kinds of line. */
bool is_marked_as_inlined(const char *line);

bool starts_with_address(const char *line);
/* The text must start with an address. */
struct frame_line frame_line_parse(char *text);
/* Cuts off the columns that follow the frame of a sample without a call chain. */
void cut_after_frame(char *text);

bool is_source_line(const char *line);
struct source_line source_line_parse(char *text);
