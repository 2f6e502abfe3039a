#include "push/upload.h"

#include "analysis/estimate/arc_graph.h"
#include "base/system.h"
#include "push/drops.h"
#include "push/http/client.h"
#include "push/labels.h"
#include "push/sample_labels.h"
#include "ui/messages.h"

#include <poll.h>

/* The server takes from an hour ago to ten minutes ahead. These leave room for the clocks. */
#define AGE_MAX (3300 * SECOND)
#define LEAD_MAX (300 * SECOND)

/* For one part. Someone is waiting, and can try again. */
#define PATIENCE_WHEN_BUSY (120 * SECOND)
#define PATIENCE_WHEN_AWAY (10 * SECOND)

static struct time_span time_of(const struct totals *totals)
{
    uint64_t now = clock_nanoseconds(CLOCK_REALTIME);
    uint64_t start = profile_start_date(totals->profile);
    uint64_t duration = max_u64(totals->duration, PARTS_SPREAD);
    if (start + AGE_MAX > now && start < now + LEAD_MAX)
        return (struct time_span){start, start + duration};
    if (start)
        print_warning(
            "the profile is from %s, and Pyroscope takes only the last hour; filing it under now",
            date_text(start).text);
    return (struct time_span){now - min_u64(duration, AGE_MAX), now};
}

static struct answer send_patiently(struct client *client, const struct part *part)
{
    uint64_t started = kernel_clock();
    for (unsigned failures = 1;; failures++) {
        struct answer answer;
        client_send(client, part);
        while (!client_wait(client, -1, SECOND, &answer))
            ;
        uint64_t delay = retry_delay(&answer, failures);
        uint64_t patience = answer.verdict == ANSWER_BUSY ? PATIENCE_WHEN_BUSY : PATIENCE_WHEN_AWAY;
        if (!answer_is_temporary(&answer) || kernel_clock() + delay > started + patience)
            return answer;
        if (failures == 1 && (answer.verdict == ANSWER_AWAY || delay > 2 * SECOND))
            print_warning("%s; trying again", answer.problem.cause);
        poll(NULL, 0, (int)(delay / MILLISECOND) + 1);
    }
}

/* The list grows when a part has to be split. */
static bool send_all(struct client *client, part_list *parts, size_t *accepted, struct error *error)
{
    for (size_t i = 0; i < parts->count; i++) {
        struct part part = parts->items[i];
        struct answer answer = send_patiently(client, &part);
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

static void warn_of_labels(const struct totals *totals, const char *series)
{
    AUTO_FREE text_list left_out = {0};
    free(choose_pushed_keys(totals, series, &left_out).items);
    if (left_out.count)
        print_warning("%s of samples, such as %s, cannot be pushed: a series has the key already, "
                      "or there would be too many series; --by KEY puts a label first",
                      number_of(left_out.count, "label").text, left_out.items[0]);
}

bool upload_totals(const struct destination *destination, const label_list *labels,
                   const struct totals *totals, const char *name, struct error *error)
{
    CLEANUP(client_close) struct client client = {0};
    bool is_open = client_open(&client, destination, error);
    AUTO_FREE char *series = series_name(labels, totals->profile, name, 1);
    CLEANUP(part_list_free) part_list parts = {0};
    size_t accepted = 0;
    warn_of_labels(totals, series);
    AUTO_FREE char *estimate = warning_of_estimated_stacks(totals->profile, series);
    if (estimate)
        print_warning("%s", estimate);
    if (!is_open || !parts_of_totals(totals, series, time_of(totals), &parts, error) ||
        !send_all(&client, &parts, &accepted, error))
        return false;
    print_note("pushed %s to %s as %s", number_of(accepted, "profile").text, destination->url,
               series);
    return true;
}
