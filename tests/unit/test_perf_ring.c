#include "unit.h"

#include "sources/events/perf_ring.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

/* As a ring of 16 KiB is where pages have 64. */
TEST(a_ring_asked_to_be_smaller_than_a_page_is_read_whole)
{
    cpu_set_t here = {0};
    CPU_SET(sched_getcpu(), &here);
    assert_int_equal(sched_setaffinity(0, sizeof here, &here), 0);
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    struct perf_ring ring;
    if (!perf_ring_open(&ring, sched_getcpu(), page / 4, 1, false))
        skip();
    struct perf_event_attr attributes = perf_common_attributes();
    attributes.comm = true;
    attributes.disabled = false;
    AUTO_CLOSE int event = perf_open(&attributes, 0, ring.cpu, 0);
    assert_int_equal(ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, ring.descriptor), 0);

    while (ring.tail < 3 * page) {
        prctl(PR_SET_NAME, "renamed");
        uint64_t position = ring.tail;
        struct perf_record record;
        assert_true(perf_ring_read(&ring, &position, &record));
        assert_int_equal(record.type, PERF_RECORD_COMM);
        assert_string_equal((const char *)record.body.bytes + 2 * sizeof(uint32_t), "renamed");
        perf_ring_release(&ring, position);
    }
    perf_ring_close(&ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ring_asked_to_be_smaller_than_a_page_is_read_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
