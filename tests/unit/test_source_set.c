#include "unit.h"

#include "base/system.h"
#include "sources/source_set.h"

enum {
    RECORDS_EACH = 50,
    PID = 7,
};

/* Has one record in its queue for each second time, and listens to the resolver. */
struct counting_source {
    struct source source;
    struct record_queue queue;
    struct process_listener listener;
    struct source_set *set;
    uint64_t first, taken;
    int ended_processes;
    bool is_closed;
};

static struct counting_source *from_source(struct source *source)
{
    return CONTAINER_OF(source, struct counting_source, source);
}

static bool peek(struct record_queue *queue, uint64_t *time)
{
    const struct counting_source *self = CONTAINER_OF(queue, struct counting_source, queue);
    *time = self->first + 2 * self->taken;
    return self->taken < RECORDS_EACH;
}

static void consume(struct record_queue *queue)
{
    struct counting_source *self = CONTAINER_OF(queue, struct counting_source, queue);
    uint64_t time = self->first + 2 * self->taken++;
    resolver_loss(self->set->resolver, &(struct moment){.time = time}, &(struct loss){0, time});
}

static void count_end(struct process_listener *listener, int32_t pid)
{
    assert_int_equal(pid, PID);
    CONTAINER_OF(listener, struct counting_source, listener)->ended_processes++;
}

static bool start(struct source *source, struct resolver *resolver, struct error *error)
{
    struct counting_source *self = from_source(source);
    if (!self->first)
        return fail(error, NULL, "refused");
    self->queue = (struct record_queue){peek, consume};
    vector_push(&self->set->merge.queues, &self->queue);
    self->listener.remove = count_end;
    resolver_add_listener(resolver, &self->listener);
    return true;
}

static void close_source(struct source *source)
{
    from_source(source)->is_closed = true;
}

static const struct source_kind counting_kind = {.start = start, .close = close_source};

static uint64_t losses;

/* The resolver would move a late event's time up, so each says what its time was. */
static bool check_order(struct sink *sink, const struct event *event, struct error *error)
{
    (void)sink, (void)error;
    if (event->kind == EVENT_LOSS) {
        assert_int_equal(event->time, ++losses);
        assert_int_equal(event->loss.count, losses);
    }
    return true;
}

TEST(sources_are_merged_by_time_and_all_hear_of_a_process)
{
    CLEANUP(profile_free_indirect) struct profile *profile = profile_new();
    struct source_set set = {0};
    struct sink sink = {check_order};
    source_set_connect(&set, profile, &sink, (struct resolver_options){0});
    struct counting_source sources[] = {{.first = 2}, {.first = 0}, {.first = 1}};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        sources[i].source =
            (struct source){.kind = &counting_kind, .descriptor = -1, .drain_interval = UINT64_MAX};
        sources[i].set = &set;
        struct error error;
        assert_int_equal(source_set_add(&set, &sources[i].source, &error), i != 1);
        assert_int_equal(sources[i].is_closed, i == 1);
    }
    source_set_drain(&set, 31);
    assert_int_equal(losses, 31);
    source_set_stop(&set);
    assert_int_equal(losses, 2 * RECORDS_EACH);

    struct moment end = {.time = SECOND, .pid = PID, .tid = PID};
    resolver_expect_exec(set.resolver, PID, 1);
    resolver_rename(set.resolver, &end, "job", true);
    int before = sources[0].ended_processes;
    resolver_exit(set.resolver, &end, &(struct fork){0});
    assert_int_equal(sources[0].ended_processes, before + 1);
    assert_int_equal(sources[2].ended_processes, before + 1);
    source_set_free(&set);
    assert_true(sources[0].is_closed && sources[2].is_closed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sources_are_merged_by_time_and_all_hear_of_a_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
