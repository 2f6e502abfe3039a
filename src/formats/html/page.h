/* The parts of a page's JSON. Each adds members to the object that is open. */
#pragma once

#include "formats/format.h"
#include "formats/html/samples.h"
#include "io/json.h"

/*
 * Threads, functions, stacks and samples. `event_of_type` gives each type's position in the page's
 * list of events. It finishes the samples.
 */
void page_add_data(struct json *json, const struct writing *writing, struct page_samples *samples,
                   const uint32_t *event_of_type);
/*
 * The labels that the menu offers; web/page/grouping.js works out the other keys itself. Gives the
 * position of each of the profile's sets, which the caller frees.
 */
uint32_t *page_add_label_sets(struct json *json, const struct writing *writing);
/* The lines that have a cost and those around them: the costliest files, as far as there is room.
 */
void page_add_excerpts(struct json *json, const struct totals *totals);
/* Those of the hottest functions, near the ones that have a cost. */
void page_add_instructions(struct json *json, const struct writing *writing,
                           const uint32_t *event_of_type);
/* For the object of one event. */
void page_add_memory_event(struct json *json, const struct totals *totals);
void page_add_footprints(struct json *json, const struct writing *writing);
