#include "perf/core_kinds.h"

#include "base/system.h"
#include "perf/counter_names.h"

#include <linux/perf_event.h>

/* A number means something else to each kind. */
static bool is_given_by_number(const char *terms)
{
    AUTO_FREE char *first = format_string("%.*s", (int)strcspn(terms, ",:/"), terms);
    uint32_t type;
    uint64_t config;
    return !*first || strchr(first, '=') ||
           (counter_named(first, &type, &config) && type == PERF_TYPE_RAW);
}

char *event_name_for_all_cores(const char *name)
{
    static const char *const kinds[] = {"cpu_core/", "cpu_atom/", "cpu_lowpower/", "armv7_",
                                        "armv8_",    "armv9_",    "apple_"};
    const char *open = strchr(name, '/');
    const char *close = open ? strchr(open + 1, '/') : NULL;
    if (!close || !starts_with_any(name, kinds, COUNT_OF(kinds)) || is_given_by_number(open + 1))
        return copy_string(name);
    int length = (int)(close - open - 1);
    const char *modifiers = close + 1 + (close[1] == ':');
    if (memchr(open, ',', (size_t)length))
        return format_string("cpu%s", open);
    bool needs_colon = *modifiers && !memchr(open, ':', (size_t)length);
    return format_string("%.*s%s%s", length, open + 1, needs_colon ? ":" : "", modifiers);
}
