#include "push/upload.h"

#include "base/system.h"
#include "push/drops.h"
#include "push/http/client.h"
#include "push/labels.h"
#include "push/sample_labels.h"

#include <poll.h>

/* The server takes from an hour ago to ten minutes ahead. These leave room for the clocks. */
#define AGE_MAX (3300 * SECOND)
#define LEAD_MAX (300 * SECOND)

/* For one part. Someone is waiting, and can try again. */
#define PATIENCE_WHEN_BUSY (120 * SECOND)
#define PATIENCE_WHEN_AWAY (10 * SECOND)

static struct time_span time_of(const struct totals *totals, warning_printer *warn)
{
    uint64_t now = clock_nanoseconds(CLOCK_REALTIME);
    uint64_t start = totals_start_date(totals);
    uint64_t duration = max_u64(totals->duration, PARTS_SPREAD);
    if (start + AGE_MAX > now && start < now + LEAD_MAX)
        return (struct time_span){start, start + duration};
    if (start) {
        CLEANUP(buffer_free) struct buffer text = {0};
        buffer_add_string(&text, "the profile is from ");
        buffer_add_date(&text, start);
        buffer_add_string(&text, ", and Pyroscope takes only the last hour; filing it under now");
        warn(buffer_text(&text));
    }
    return (struct time_span){now - min_u64(duration, AGE_MAX), now};
}

static struct answer send_patiently(struct client *client, const struct part *part,
                                    warning_printer *warn)
{
    uint64_t started = clock_nanoseconds(CLOCK_MONOTONIC);
    for (unsigned failures = 1;; failures++) {
        struct answer answer;
        client_send(client, part);
        while (!client_wait(client, -1, SECOND, &answer))
            ;
        uint64_t delay = retry_delay(&answer, failures);
        uint64_t patience = answer.verdict == ANSWER_BUSY ? PATIENCE_WHEN_BUSY : PATIENCE_WHEN_AWAY;
        if (!answer_is_temporary(&answer) ||
            clock_nanoseconds(CLOCK_MONOTONIC) + delay > started + patience)
            return answer;
        if (failures == 1 && (answer.verdict == ANSWER_AWAY || delay > 2 * SECOND)) {
            AUTO_FREE char *text = format_string("%s; trying again", answer.problem.cause);
            warn(text);
        }
        poll(NULL, 0, (int)(delay / MILLISECOND) + 1);
    }
}

/* The list grows when a part has to be split. */
static bool send_all(struct client *client, part_list *parts, warning_printer *warn,
                     size_t *accepted, struct error *error)
{
    for (size_t i = 0; i < parts->count; i++) {
        struct part part = parts->items[i];
        struct answer answer = send_patiently(client, &part, warn);
        *accepted += answer.verdict == ANSWER_ACCEPTED;
        if (answer.verdict == ANSWER_ACCEPTED ||
            (answer.verdict == ANSWER_TOO_LARGE && part_split(&part, parts)))
            continue;
        *error = answer.problem;
        return *accepted ? fail_within(error, "only %zu of %zu parts were pushed", *accepted,
                                       *accepted + parts->count - i)
                         : fail_within(error, "nothing was pushed");
    }
    return true;
}

static void warn_of_labels(const struct totals *totals, const char *series, warning_printer *warn)
{
    CLEANUP(pushed_keys_free) struct pushed_keys keys = pushed_keys_choose(totals, series);
    if (!keys.left_out.count)
        return;
    AUTO_FREE char *text = format_string(
        "%zu label%s of samples, such as %s, cannot be pushed: a series has the key already, or "
        "there would be too many series; --by KEY puts a label first",
        keys.left_out.count, keys.left_out.count == 1 ? "" : "s", keys.left_out.items[0]);
    warn(text);
}

bool upload_totals(const struct destination *destination, const label_list *labels,
                   const struct totals *totals, const char *name, warning_printer *warn,
                   struct buffer *summary, struct error *error)
{
    CLEANUP(client_free_indirect) struct client *client = client_new(destination, error);
    AUTO_FREE char *series = series_name(labels, totals->profile, name);
    CLEANUP(part_list_free) part_list parts = {0};
    size_t accepted = 0;
    warn_of_labels(totals, series, warn);
    if (!client || !parts_of_totals(totals, series, time_of(totals, warn), &parts, error) ||
        !send_all(client, &parts, warn, &accepted, error))
        return false;
    buffer_add_string(summary, "pushed ");
    buffer_add_profiles(summary, accepted);
    buffer_printf(summary, " to %s as %s", destination->url, series);
    return true;
}
