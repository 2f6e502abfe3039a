/*
 * For samplers that learn of mappings by reading /proc: tells the resolver of those that are new.
 */
#pragma once

#include "base/map.h"
#include "resolve/resolver.h"

/* A zeroed one has told of none. */
struct mapping_news {
    struct map told;
};

void mapping_news_free(struct mapping_news *news);
/* `list` is all that a process has now. True if any of them was new. */
bool mapping_news_tell(struct mapping_news *news, const struct mapping_list *list,
                       struct resolver *resolver, const struct moment *moment);
