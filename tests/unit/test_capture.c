#include "unit.h"

#include "perf/counter_names.h"
#include "sources/kernel/counters.h"
#include "sources/kernel/cpus.h"
#include "sources/merge.h"

#include <linux/perf_event.h>

enum {
    QUEUES = 513, /* two rings for each of 256 CPUs, and BPF's */
    RECORDS_EACH = 20,
};

struct counting_queue {
    struct record_queue queue;
    uint64_t first, taken;
};

static uint64_t latest, consumed;

static bool peek(struct record_queue *queue, uint64_t *time)
{
    const struct counting_queue *self = CONTAINER_OF(queue, struct counting_queue, queue);
    *time = self->first + self->taken * QUEUES;
    return self->taken < RECORDS_EACH;
}

static void consume(struct record_queue *queue)
{
    uint64_t time;
    assert_true(peek(queue, &time));
    assert_int_equal(time, latest + 1);
    latest = time;
    consumed++;
    CONTAINER_OF(queue, struct counting_queue, queue)->taken++;
}

TEST(the_rings_of_256_cpus_merge_in_order_up_to_the_horizon)
{
    static struct counting_queue queues[QUEUES];
    CLEANUP(merge_free) struct merge merge = {0};
    for (uint64_t i = 0; i < QUEUES; i++) {
        queues[i] = (struct counting_queue){{peek, consume}, 1 + i * 7 % QUEUES, 0};
        vector_push(&merge.queues, &queues[i].queue);
    }
    merge_drain(&merge, 3000);
    assert_int_equal(consumed, 3000);
    merge_drain(&merge, UINT64_MAX);
    assert_int_equal(consumed, QUEUES * RECORDS_EACH);
}

TEST(cpu_lists_can_have_gaps)
{
    CLEANUP(id_list_free) struct id_list cpus = {0};
    cpus_parse("0,2-3,128-255\n", &cpus);
    assert_int_equal(cpus.ids.count, 131);
    assert_false(id_list_contains(&cpus, 1));
    assert_true(id_list_contains(&cpus, 255));
}

TEST(hardware_events_have_perfs_codes)
{
    uint32_t type;
    uint64_t config;
    assert_true(counter_named("LLC-store-misses", &type, &config));
    assert_int_equal(type, PERF_TYPE_HW_CACHE);
    assert_int_equal(config, 0x10102);
    assert_true(counter_named("r01c2", &type, &config));
    assert_int_equal(type, PERF_TYPE_RAW);
    assert_int_equal(config, 0x1c2);
    assert_false(counter_named("rubbish", &type, &config));
}

TEST(a_counter_gets_its_usual_name_back)
{
    static const char *const names[][2] = {{"cpu-cycles", "cycles"},
                                           {"cs", "context-switches"},
                                           {"dTLB-store-misses", "dTLB-store-misses"},
                                           {"r01c2", "r1c2"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        uint32_t type;
        uint64_t config;
        CLEANUP(buffer_free) struct buffer name = {0};
        assert_true(counter_named(names[i][0], &type, &config));
        assert_true(counter_add_name(&name, type, config));
        assert_string_equal(buffer_text(&name), names[i][1]);
    }
}

TEST(a_multiplexed_counter_is_scaled_by_the_time_that_it_lacked)
{
    const struct counter_totals shared = {.count = 600, .time_enabled = 4000, .time_running = 1000};
    assert_int_equal(counter_totals_missed(&shared), 1800);
    const struct counter_totals alone = {.count = 600, .time_enabled = 4001, .time_running = 4000};
    assert_int_equal(counter_totals_missed(&alone), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rings_of_256_cpus_merge_in_order_up_to_the_horizon),
        cmocka_unit_test(cpu_lists_can_have_gaps),
        cmocka_unit_test(hardware_events_have_perfs_codes),
        cmocka_unit_test(a_counter_gets_its_usual_name_back),
        cmocka_unit_test(a_multiplexed_counter_is_scaled_by_the_time_that_it_lacked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
