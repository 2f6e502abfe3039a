#include "resolve/offline/units.h"

#include "base/system.h"

#include <math.h>
#include <strings.h>

static const struct {
    const char *spellings[5];
    struct unit unit;
} units[] = {
    {{"nanosecond", "ns", "nsec", "nano"}, {UNIT_NANOSECONDS, 1}},
    {{"microsecond", "us", "usec", "\xce\xbcs", "\xc2\xb5s"}, {UNIT_NANOSECONDS, 1000}},
    {{"millisecond", "ms", "msec"}, {UNIT_NANOSECONDS, MILLISECOND}},
    {{"second", "s", "sec"}, {UNIT_NANOSECONDS, SECOND}},
    {{"minute", "min"}, {UNIT_NANOSECONDS, 60 * SECOND}},
    {{"hour", "hr"}, {UNIT_NANOSECONDS, 3600 * SECOND}},
    /* pprof takes all of these for powers of 1,024. */
    {{"byte", "b"}, {UNIT_BYTES, 1}},
    {{"kilobyte", "kb", "kbyte", "kib"}, {UNIT_BYTES, UINT64_C(1) << 10}},
    {{"megabyte", "mb", "mbyte", "mib"}, {UNIT_BYTES, UINT64_C(1) << 20}},
    {{"gigabyte", "gb", "gbyte", "gib"}, {UNIT_BYTES, UINT64_C(1) << 30}},
    {{"terabyte", "tb", "tbyte", "tib"}, {UNIT_BYTES, UINT64_C(1) << 40}},
    {{"petabyte", "pb", "pbyte", "pib"}, {UNIT_BYTES, UINT64_C(1) << 50}},
    {{"count", "none", ""}, {UNIT_COUNT, 1}},
};

static bool is_spelled(const char *text, const char *singular)
{
    size_t length = strlen(singular);
    return strncasecmp(text, singular, length) == 0 &&
           (!text[length] || (length > 1 && strcasecmp(text + length, "s") == 0));
}

struct unit unit_named(const char *spelling)
{
    for (size_t i = 0; i < COUNT_OF(units); i++)
        for (size_t j = 0; j < COUNT_OF(units->spellings) && units[i].spellings[j]; j++)
            if (is_spelled(spelling, units[i].spellings[j]))
                return units[i].unit;
    return (struct unit){spelling, 1};
}

/* Few steps, since inputs add up and compare only if they have the same unit. */
struct unit unit_for_fractions(double largest)
{
    if (largest >= 1e9)
        return (struct unit){UNIT_COUNT, 1};
    return largest >= 1e-3 ? (struct unit){"millionths", 1000000}
                           : (struct unit){"trillionths", UINT64_C(1000000000000)};
}

bool round_weight(double *owed, long double weight, uint64_t *rounded)
{
    if (!(weight >= 0 && weight < 0x1p64L))
        return false;
    *rounded = (uint64_t)weight;
    *owed += (double)(weight - *rounded);
    if (*owed >= 0.5 && *rounded < UINT64_MAX && weight > 0) {
        *owed -= 1;
        ++*rounded;
    }
    return true;
}
