/* Puts together the JSON of a report: one object, whose lists have a row on each line. */
#pragma once

#include "base/buffer.h"

/* Each adds the comma that is due. */
void json_key(struct buffer *out, const char *key);
/* NULL gives null. */
void json_text(struct buffer *out, const char *key, const char *value);
void json_number(struct buffer *out, const char *key, uint64_t value);
void json_real(struct buffer *out, const char *key, double value);

/* The caller closes the list with "]", and each row with "}". */
void json_begin_list(struct buffer *out, const char *key);
void json_begin_row(struct buffer *out);
/* A row that is only a text. */
void json_text_row(struct buffer *out, const char *text);
