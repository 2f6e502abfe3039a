/* The labels that the page's menu offers. web/page/grouping.js works out the other keys itself. */
#pragma once

#include "formats/format.h"
#include "io/json.h"

/*
 * Adds "labelKeys" and "labelSets" to the object that is open. Gives the position there of each of
 * the profile's sets, which the caller frees.
 */
uint32_t *page_add_label_sets(struct json *json, const struct writing *writing);
