#include "push/drops.h"

#include "base/system.h"
#include "base/text.h"

#define QUIET_TIME (60 * SECOND)

void buffer_add_profiles(struct buffer *text, uint64_t count)
{
    buffer_add_count(text, count);
    buffer_add_string(text, count == 1 ? " profile" : " profiles");
}

void buffer_add_date(struct buffer *text, uint64_t time)
{
    struct tm fields = {0};
    char date[64];
    gmtime_r(&(time_t){(time_t)(time / SECOND)}, &fields);
    buffer_add(text, date, strftime(date, sizeof date, "%F %T UTC", &fields));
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
        CLEANUP(buffer_free) struct buffer text = {0};
        buffer_add_string(&text, "dropped ");
        buffer_add_profiles(&text, group->count);
        buffer_add_string(&text, " of the time from ");
        buffer_add_date(&text, group->time.from);
        buffer_add_string(&text, " to ");
        buffer_add_date(&text, group->time.until);
        buffer_printf(&text, ": %s. %s", group->latest.cause, group->latest.remedy);
        drops->warn(buffer_text(&text));
        *group = (struct drop_group){.quiet_until = now + QUIET_TIME};
    }
}
