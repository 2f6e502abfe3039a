/* The forms in which a comparison of two profiles is shown. */
#pragma once

#include "analysis/comparison/comparison.h"
#include "io/stream.h"

void diff_write_text(const struct comparison *comparison, struct stream *stream);
void diff_write_json(const struct comparison *comparison, struct stream *stream);
/* A few rows for a pull request. */
void diff_write_markdown(const struct comparison *comparison, struct stream *stream);
/* `stack BEFORE AFTER`, the input of other tools' differential flame graphs. */
void diff_write_folded(const struct comparison *comparison, struct stream *stream);
void diff_write_svg(const struct comparison *comparison, struct stream *stream);
/* The image, with the table under it. */
void diff_write_html(const struct comparison *comparison, struct stream *stream);
