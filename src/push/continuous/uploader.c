#include "push/continuous/uploader.h"

#include "base/system.h"
#include "push/continuous/delivery.h"
#include "push/continuous/recorder_number.h"
#include "push/labels.h"
#include "ui/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* How soon it notices what another recorder has left in the spool. */
#define IDLE_TIME (10 * SECOND)
/* A namesake that has not run for this long, or twice as long, no longer lengthens a name. */
#define NAMESAKE_MEMORY (6 * 3600 * SECOND)

enum {
    /* The kernel then holds a few dozen recordings for an uploader that does not keep up. */
    CHANNEL_SIZE = 16 << 10,
    OWN_CHANNEL = STDIN_FILENO,
    NAMESAKE_ENTRIES_MAX = 128 << 10, /* some ten megabytes */
};

/* A time span, with the descriptor of its recording attached. Without an end, it still grows. */
struct handover {
    struct time_span time;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

/* The child's state. */
struct service {
    const struct push_options *options;
    /* The server adds up intervals by name, and one may have only one of two namesakes. */
    struct namesakes namesakes, next_namesakes;
    uint64_t namesakes_since;
    const struct filters *filters;
    struct destination destination;
    unsigned number; /* among the recorders that push there */
    struct delivery delivery;
    uint64_t lost_samples;
    int open_file; /* the recording of the interval in progress, or -1 */
    uint64_t open_since;
};

static void handover_init(struct handover *handover)
{
    *handover = (struct handover){.data = {&handover->time, sizeof handover->time},
                                  .message = {.msg_iov = &handover->data,
                                              .msg_iovlen = 1,
                                              .msg_control = handover->control,
                                              .msg_controllen = sizeof handover->control}};
}

/* Two registries of names overlap in time, so that old names expire and current ones stay. */
static void remember_names(struct service *service, const struct profile *profile, uint64_t now)
{
    struct namesakes *next = &service->next_namesakes;
    vector_for_each (function, &profile->functions)
        namesakes_meet(next, profile, function);
    service->namesakes_since = service->namesakes_since ?: now;
    if (now - service->namesakes_since < NAMESAKE_MEMORY &&
        namesakes_size(&service->namesakes) < NAMESAKE_ENTRIES_MAX)
        return;
    namesakes_free(&service->namesakes);
    service->namesakes = *next;
    *next = (struct namesakes){0};
    service->namesakes_since = now;
}

static void take_recording(struct service *service, int file, struct time_span time)
{
    /* The next interval may well match. */
    CLEANUP(conversion_free)
    struct conversion conversion = {service->filters, .allows_no_match = true,
                                    .label_flags = VIEW_FEW_LABELS,
                                    .namesakes = &service->namesakes};
    struct error error;
    const struct totals *totals = totals_of_file(&conversion, file, &error);
    if (totals)
        remember_names(service, totals->profile, time.until);
    AUTO_FREE char *series =
        totals ? series_name(&service->options->labels, totals->profile, "", service->number)
               : NULL;
    CLEANUP(part_list_free) part_list parts = {0};
    if (!totals || !parts_of_totals(totals, series, time, &parts, &error))
        drops_add(&service->delivery.drops, DROP_NOT_STORED, time, &error);
    delivery_add(&service->delivery, &parts);
    if (!totals || !totals->tally->lost)
        return;
    if (!service->lost_samples)
        print_warning("samples are being lost; a lower rate (-F) loses fewer");
    service->lost_samples += totals->tally->lost;
}

/* False once the recorder has finished or died. */
static bool take_recordings(struct service *service)
{
    for (;;) {
        struct handover handover;
        handover_init(&handover);
        ssize_t size = recvmsg(OWN_CHANNEL, &handover.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (size <= 0)
            return size < 0 && errno == EAGAIN;
        AUTO_CLOSE int file = -1;
        const struct cmsghdr *attached = CMSG_FIRSTHDR(&handover.message);
        if (attached)
            memcpy(&file, CMSG_DATA(attached), sizeof file);
        close_indirect(&service->open_file);
        if (handover.time.until) {
            take_recording(service, file, handover.time);
            continue;
        }
        service->open_file = take_descriptor(&file);
        service->open_since = handover.time.from;
    }
}

/* It is still open only if the recorder was killed. */
static void take_open_recording(struct service *service)
{
    uint64_t now = max_u64(clock_nanoseconds(CLOCK_REALTIME), service->open_since + MILLISECOND);
    if (service->open_file >= 0)
        take_recording(service, service->open_file, (struct time_span){service->open_since, now});
}

static void summarize(const struct service *service, struct upload_outcome *outcome)
{
    const struct delivery *delivery = &service->delivery;
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "pushed %s to %s", number_of(delivery->accepted, "profile").text,
                  service->destination.url);
    if (delivery->drops.total)
        buffer_printf(&text, "; dropped %s", number_of(delivery->drops.total, "profile").text);
    size_t waiting = spool_count(&delivery->spool);
    if (waiting)
        buffer_printf(&text, "; left %s in %s for the next run to send",
                      number_of(waiting, "profile").text, delivery->spool.path);
    if (service->lost_samples)
        buffer_printf(&text, "; lost %llu samples", (unsigned long long)service->lost_samples);
    snprintf(outcome->summary, sizeof outcome->summary, "%s", buffer_text(&text));
    outcome->failed =
        delivery->latest.verdict != ANSWER_ACCEPTED && !answer_is_temporary(&delivery->latest);
    outcome->error = delivery->latest.problem;
}

/* Signals sent to the whole process group are left to the recorder, which then stops us. */
static void detach(int channel)
{
    static const int signals[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT,
                                  SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        signal(signals[i], SIG_IGN);
    prctl(PR_SET_NAME, "stackwell-push");
    dup2(channel, OWN_CHANNEL);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    close_descriptors_from(STDERR_FILENO + 1);
}

static bool set_up(struct service *service, int channel, struct error *error)
{
    /* First, since a file may be named through a descriptor, as /dev/stdin is. */
    bool loaded = destination_load(&service->destination, service->options, error);
    detach(channel);
    credentials_wipe_environment();
    struct delivery *delivery = &service->delivery;
    *delivery = (struct delivery){.sending = NO_SPOOL_ENTRY, .spool.folder = -1};
    if (!loaded)
        return false;
    uint64_t key = destination_key(&service->destination);
    service->number = claim_recorder_number(key);
    return spool_open(&delivery->spool, service->options, key, error) &&
           client_open(&delivery->client, &service->destination, error);
}

/* It sends one outcome when it is ready, and one when it is done. */
static _Noreturn void serve(struct service *service, int channel)
{
    struct upload_outcome outcome = {0};
    outcome.failed = !set_up(service, channel, &outcome.error);
    send(OWN_CHANNEL, &outcome, sizeof outcome, MSG_NOSIGNAL);
    if (outcome.failed)
        _exit(1);
    while (take_recordings(service))
        delivery_step(&service->delivery, OWN_CHANNEL, IDLE_TIME);
    take_open_recording(service);
    delivery_finish(&service->delivery);
    summarize(service, &outcome);
    send(OWN_CHANNEL, &outcome, sizeof outcome, MSG_NOSIGNAL);
    /* Freeing the client could wait for a name server. */
    _exit(0);
}

bool uploader_start(struct uploader *uploader, const struct push_options *options,
                    const struct filters *filters, struct error *error)
{
    int channels[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channels) != 0)
        return fail_errno(error, NULL, "cannot start the uploader");
    AUTO_CLOSE int ours = channels[0];
    AUTO_CLOSE int theirs = channels[1];
    setsockopt(ours, SOL_SOCKET, SO_SNDBUF, &(int){CHANNEL_SIZE}, sizeof(int));
    pid_t pid = fork();
    if (pid < 0)
        return fail_errno(error, NULL, "cannot start the uploader");
    if (pid == 0)
        serve(&(struct service){.options = options, .filters = filters, .open_file = -1}, theirs);
    close_indirect(&theirs);
    credentials_wipe_environment();
    *uploader = (struct uploader){pid, take_descriptor(&ours)};
    struct upload_outcome outcome = uploader_outcome(uploader);
    *error = outcome.error;
    return !outcome.failed;
}

void uploader_free(struct uploader *uploader)
{
    if (!uploader->pid)
        return;
    close_indirect(&uploader->channel);
    if (waitpid(uploader->pid, NULL, WNOHANG) == 0 && kill(uploader->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(uploader->pid, NULL, 0));
}

static bool fail_as_gone(struct error *error)
{
    return fail(error, "Start again; what is in the spool is then sent.", "the uploader has died");
}

bool uploader_give(const struct uploader *uploader, int file, struct time_span time,
                   struct error *error)
{
    struct handover handover;
    handover_init(&handover);
    handover.time = time;
    struct cmsghdr attached = {
        .cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(handover.control, &attached, sizeof attached);
    memcpy(handover.control + CMSG_LEN(0), &file, sizeof file);
    if (sendmsg(uploader->channel, &handover.message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
        return true;
    if (errno == EAGAIN)
        return fail_errno(error, "Use a lower -F, or fewer events.",
                          "the uploader does not keep up");
    return fail_as_gone(error);
}

struct upload_outcome uploader_outcome(const struct uploader *uploader)
{
    struct upload_outcome outcome;
    if (TEMP_FAILURE_RETRY(read(uploader->channel, &outcome, sizeof outcome)) != sizeof outcome) {
        outcome = (struct upload_outcome){.failed = true};
        fail_as_gone(&outcome.error);
    }
    /* The uploader talks to the network, so we do not trust what it sends. */
    outcome.summary[sizeof outcome.summary - 1] = '\0';
    outcome.error.cause[sizeof outcome.error.cause - 1] = '\0';
    outcome.error.remedy[sizeof outcome.error.remedy - 1] = '\0';
    return outcome;
}
