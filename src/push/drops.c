#include "push/drops.h"

#include "base/system.h"
#include "ui/messages.h"

#define QUIET_TIME (60 * SECOND)

struct number_text date_text(uint64_t time)
{
    struct tm fields = {0};
    struct number_text date;
    gmtime_r(&(time_t){(time_t)(time / SECOND)}, &fields);
    strftime(date.text, sizeof date.text, "%F %T UTC", &fields);
    return date;
}

void drops_add(struct drops *drops, enum drop_reason reason, struct time_span time,
               const struct error *why)
{
    struct drop_group *group = &drops->groups[reason];
    if (group->count++)
        time = (struct time_span){min_u64(time.from, group->time.from),
                                  max_u64(time.until, group->time.until)};
    group->time = time;
    group->latest = *why;
    drops->total++;
}

void drops_tell(struct drops *drops, uint64_t now)
{
    for (enum drop_reason reason = 0; reason < DROP_REASON_COUNT; reason++) {
        struct drop_group *group = &drops->groups[reason];
        if (!group->count || now < group->quiet_until)
            continue;
        print_warning("dropped %s of the time from %s to %s: %s. %s",
                      number_of(group->count, "profile").text, date_text(group->time.from).text,
                      date_text(group->time.until).text, group->latest.cause, group->latest.remedy);
        *group = (struct drop_group){.quiet_until = now + QUIET_TIME};
    }
}
