/* Turns the kernel's records, in the order of time, into events. */
#pragma once

#include "formats/format.h"
#include "formats/perf_data/sample_stacks.h"

struct translator;

/* Borrows both. The metadata may still grow. */
struct translator *translator_new(struct reading *reading, struct metadata *metadata,
                                  struct error *error);
void translator_free(struct translator *translator);

/* These take records that are known to be whole. `sample` is what a sample record holds. */
void translate_sample(struct translator *translator, struct recorded_event *event,
                      const struct recorded_sample *sample);
/* A record that has no time of its own gets `time`. */
void translate_record(struct translator *translator, struct recorded_event *event,
                      const struct perf_record *record, uint64_t time);
/* Call it after each record. False if an output has failed. */
bool translator_maintain(struct translator *translator, uint64_t time, struct error *error);
/* Says what could not be named or unwound. */
bool translator_finish(struct translator *translator, uint64_t time, struct error *error);
