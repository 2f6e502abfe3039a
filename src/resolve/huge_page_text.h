/*
 * To get huge pages for its code, a program copies that code to anonymous memory or to hugetlbfs,
 * at the same address. It then looks like generated code, but the file still describes it.
 */
#pragma once

#include "process/tasks.h"
#include "resolve/images.h"

/*
 * `region` is what the mapping seems to be. If it is such a copy, this corrects that and returns
 * true. `is_live` says that the process may be looked at; `mapped_at` is as for images_map().
 */
bool huge_page_text_find(struct images *images, struct live_process *process,
                         const struct memory_mapping *mapping, uint64_t mapped_at, bool is_live,
                         struct region *region);
