/* Reports on the totals of one event. Each appends text that is safe to print as it is. */
#pragma once

#include "ui/report/row_choice.h"

/* A header, the time by process, and the functions, `with_graph` with their callers and callees. */
void report_text(struct buffer *out, const struct totals *totals, bool with_graph,
                 struct row_choice rows);
/* The same header, and a pruned call tree. */
void report_tree(struct buffer *out, const struct totals *totals);
/* `with_graph` adds the calls between functions. */
void report_json(struct buffer *out, const struct totals *totals, bool with_graph,
                 struct row_choice rows);
/* The annotated source of the functions with a name and of what they inline, or else of a file. */
bool report_source(struct buffer *out, const struct totals *totals, const char *name,
                   struct error *error);
/* The instructions of the code that those functions have run in. `symfs` may be NULL. */
bool report_instructions(struct buffer *out, const struct totals *totals, const char *name,
                         const char *symfs, struct error *error);
/* A few lines for the end of a recording. */
void report_summary(struct buffer *out, const struct totals *totals);
/* The notes of that summary that a library raises as warnings. They are not escaped. */
remark_list report_summary_warnings(const struct totals *totals);
