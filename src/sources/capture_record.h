/* Reads the capture records of abi/capture.h. */
#pragma once

#include "resolve/capture.h"
#include "unwind/architecture.h"

/* 0 if the record is too short to tell. */
uint32_t record_kind(struct cursor record);
/* The head of a capture record, which must be aligned. NULL if it is something else. */
const struct capture_record *capture_record_head(struct cursor record);
/* Likewise. Only the part of its chain that is in use may be read. */
const struct wait_record *wait_record_of(struct cursor record);
const struct urgent_record *urgent_record_of(struct cursor record);
/* The capture borrows the record's bytes. False if its parts do not fit into it. */
bool capture_record_parse(struct cursor record, const struct architecture *architecture,
                          struct capture *capture);
