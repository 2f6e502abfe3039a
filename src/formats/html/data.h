/* The bulk of a page's JSON: threads, functions, stacks and samples. See web/page/profile.js. */
#pragma once

#include "formats/format.h"
#include "formats/html/samples.h"
#include "io/json.h"

/*
 * Adds members to the object that is open. `event_of_type` gives each type's position in the page's
 * list of events. It finishes the samples.
 */
void page_add_data(struct json *json, const struct writing *writing, struct page_samples *samples,
                   const uint32_t *event_of_type);
