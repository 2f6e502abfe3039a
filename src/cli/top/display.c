#include "cli/top/display.h"

#include "analysis/fading.h"
#include "base/text.h"
#include "cli/command.h"
#include "process/owners.h"
#include "ui/browser/terminal.h"
#include "ui/fields.h"
#include "ui/names.h"
#include "ui/table.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

/* Until the screen has something on it. */
#define FIRST_INTERVAL (250 * MILLISECOND)

enum {
    /* Updates that take long come less often, so as to leave the CPU to the target. */
    REST_PER_WORK = 4,
    ROWS_SHOWN = 20, /* in a plain table */
};

static void describe_status(struct display *display)
{
    struct live_status *status = &display->status;
    status->state.size = status->samples.size = 0;
    if (display->is_paused)
        buffer_add_string(&status->state, "PAUSED; f resumes");
    else if (display->is_final && display->final_state)
        buffer_add_string(&status->state, display->final_state);
    else
        buffer_printf(&status->state, "%s%.0f s", display->is_browsing ? "live, " : "After ",
                      (double)(display->updated - display->began) / (double)SECOND);
    buffer_text(&status->state);
    buffer_printf(&status->samples, "%s samples", count_text(display->samples).text);
    if (!display->is_final)
        buffer_printf(&status->samples, ", %s/s", count_text(display->samples_per_second).text);
    /* A few samples always await their names for a moment. */
    status->awaits_names = display->unnamed > display->samples_per_second / 2;
    if (status->awaits_names)
        buffer_printf(&status->samples, ", %s more await names", count_text(display->unnamed).text);
    buffer_text(&status->samples);
}

static void show_latest(struct display *display)
{
    struct dataset *before = display->shown;
    struct error all_filtered;
    if (!display->is_paused && before != display->latest) {
        display->shown = display->latest;
        if (display->is_browsing)
            browser_set_input(&display->browser, &display->shown->tally, &all_filtered);
        dataset_free(before);
    }
    describe_status(display);
}

/* With `forget`, all that came before is faded to nothing. */
static void update(struct display *display, bool forget)
{
    struct dataset *batch = feed_take(&display->feed, forget, &display->unnamed);
    uint64_t start = kernel_clock();
    uint64_t work_start = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    uint64_t elapsed = max_u64(start - display->updated, 1);
    uint64_t samples = tally_samples(&batch->tally);
    display->samples += samples;
    display->samples_per_second = samples * SECOND / max_u64(elapsed, FIRST_INTERVAL);
    display->updated = start;

    struct dataset *old = display->latest;
    double half_lives = (double)elapsed / (double)display->half_life;
    if (forget) {
        tally_free(&batch->tally);
        display->samples = 0;
    }
    display->latest = fade_and_add(old, forget ? INFINITY : half_lives, batch);
    display->latest->tally.lost *= !forget;
    owners_keep_latest(display->latest->profile, OWNER_PROPERTIES_KEPT);
    dataset_free(batch);
    if (old != display->shown)
        dataset_free(old);
    show_latest(display);

    bool is_blank = display->is_browsing && !display->samples;
    uint64_t interval = display->interval;
    interval = is_blank ? min_u64(interval, FIRST_INTERVAL) : interval;
    uint64_t work = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - work_start;
    display->next_update = max_u64(start + interval, kernel_clock() + work * REST_PER_WORK);
}

static int milliseconds_to_update(const struct display *display)
{
    uint64_t left = display->next_update - min_u64(display->next_update, kernel_clock());
    return display->is_final ? -1 : (int)min_u64((left + MILLISECOND - 1) / MILLISECOND, INT32_MAX);
}

static void print_new_notes(struct display *display)
{
    size_t count = 0;
    property_for_each (property, display->latest->profile, PROPERTY_NOTE)
        if (++count > display->notes_printed)
            print_warning("%s", property->value);
    display->notes_printed = count;
}

static void add_functions(struct buffer *out, const struct selection *selection)
{
    CLEANUP(outline_free) struct outline outline = {0};
    outline_fill(&outline, selection);
    struct table table = {0};
    table_column(&table, "Self", ALIGN_RIGHT);
    table_column(&table, "Total", ALIGN_RIGHT);
    table_column(&table, "Module", ALIGN_LEFT);
    table_column(&table, "Function", ALIGN_LEFT);
    for (size_t i = 0;
         i < min_u64(outline.rows.count, ROWS_SHOWN) && outline.rows.items[i].cost.self; i++) {
        const struct row *row = &outline.rows.items[i];
        table_share(&table, &selection->totals, row->cost.self);
        table_share(&table, &selection->totals, row->cost.total);
        table_module(&table, module_name_of(selection->profile, row->subject->caption.function));
        describe_name_and_line(table_cell(&table), &row->subject->caption);
    }
    table_finish(&table, out);
}

static bool print_table(struct display *display)
{
    print_new_notes(display);
    CLEANUP(selection_free) struct selection selection = {.filters = *display->filters};
    struct error all_filtered;
    selection_set_input(&selection, &display->latest->tally, &all_filtered);
    const struct totals *totals = &selection.totals;
    const struct live_status *status = &display->status;
    CLEANUP(buffer_free) struct buffer text = {0};
    CLEANUP(buffer_free) struct buffer line = {0};
    buffer_printf(&line, "%s: %s; ", status->state.bytes, status->samples.bytes);
    describe_trust(&line, totals);
    add_printable_line(&text, buffer_text(&line));
    line.size = 0;
    const char *why_empty = status->awaits_names ? "reading debug information" : "idle";
    buffer_printf(&line, "%s: %s", totals->type.name,
                  totals->event->measures.weight ? "" : why_empty);
    describe_layers(&line, totals);
    add_printable_line(&text, buffer_text(&line));
    add_functions(&text, &selection);
    buffer_add_byte(&text, '\n');
    return write_all(STDOUT_FILENO, text.bytes, text.size);
}

/* These two return false if the user has quit, or the output is closed. */

static bool print_tables(struct display *display)
{
    for (;;) {
        poll(&(struct pollfd){display->wakeup, POLLIN, 0}, 1, milliseconds_to_update(display));
        if (display->stopping)
            return true;
        if (kernel_clock() < display->next_update)
            continue;
        update(display, false);
        if (!print_table(display))
            return false;
    }
}

static bool browse(struct display *display)
{
    for (eventfd_t count; eventfd_read(display->wakeup, &count), !display->stopping;) {
        bool is_last = !display->is_final && display->final_state;
        if (is_last || (!display->is_final && kernel_clock() >= display->next_update)) {
            display->is_final = is_last;
            update(display, false);
        }
        if (display->status.has_output)
            held_output_copy(&display->output, &display->status.output);
        browser_draw(&display->browser);
        uint32_t key = terminal_wait(display->wakeup, milliseconds_to_update(display));
        enum browser_request request = browser_press(&display->browser, key);
        if (request == REQUEST_QUIT)
            return false;
        if (request != REQUEST_NONE && !display->is_final) {
            display->is_paused = request == REQUEST_PAUSE && !display->is_paused;
            update(display, request == REQUEST_RESET);
        }
        if (request == REQUEST_PAUSE && display->is_final) {
            display->is_paused = false;
            show_latest(display);
        }
    }
    return true;
}

static void *run(void *argument)
{
    struct display *display = argument;
    setpriority(PRIO_PROCESS, 0, display->niceness);
    update(display, false);
    bool was_stopped = display->is_browsing ? browse(display) : print_tables(display);
    if (display->is_browsing)
        terminal_close();
    display->is_browsing = false;
    if (was_stopped && !display->is_final) {
        display->is_paused = false;
        display->is_final = true;
        update(display, false);
        print_table(display);
    }
    display->is_running = false;
    return NULL;
}

void display_free(struct display *display)
{
    feed_free(&display->feed);
    held_output_free(&display->output);
    browser_free(&display->browser);
    if (display->shown != display->latest)
        dataset_free(display->shown);
    dataset_free(display->latest);
    buffer_free(&display->status.state);
    buffer_free(&display->status.samples);
    buffer_free(&display->status.output);
    free(display->final_state);
}

bool display_start(struct display *display, struct error *error)
{
    display->began = display->updated = kernel_clock();
    display->browser = (struct browser){&display->status, .selection.filters = *display->filters};
    display->is_browsing = display->interactive;
    display->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (display->wakeup < 0)
        return fail_errno(error, NULL, "cannot start a thread");
    if (display->interactive && !terminal_open(error))
        return false;
    display->is_running = true;
    display->has_thread = true;
    int failure = pthread_create(&display->thread, NULL, run, display);
    if (!failure)
        return true;
    display->is_running = false;
    display->has_thread = false;
    if (display->interactive)
        terminal_close();
    errno = failure;
    return fail_errno(error, NULL, "cannot start a thread");
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the display frees it */
void display_hold(struct display *display, char *state)
{
    display->final_state = state;
    eventfd_write(display->wakeup, 1);
}

void display_stop(struct display *display)
{
    if (!display->has_thread)
        return;
    display->stopping = true;
    eventfd_write(display->wakeup, 1);
    pthread_join(display->thread, NULL);
    close(display->wakeup);
}
