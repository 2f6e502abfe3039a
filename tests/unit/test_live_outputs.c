#include "unit.h"

#include "base/system.h"
#include "profile/gap.h"
#include "recorder/files/live_outputs.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[] = "/tmp/stackwell-test-XXXXXX";

static int enter_folder(__attribute__((unused)) void **state)
{
    return mkdtemp(folder) ? chdir(folder) | setenv("TMPDIR", folder, 1) : -1;
}

static int leave_folder(__attribute__((unused)) void **state)
{
    return chdir("/") | rmdir(folder);
}

/* Gives the number of files that it removed. */
static size_t remove_files(const char *pattern)
{
    glob_t found = {0};
    size_t removed = 0;
    glob(pattern, GLOB_PERIOD, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        removed += unlink(found.gl_pathv[i]) == 0;
    globfree(&found);
    return removed;
}

static struct live_outputs *open_with_sample(struct profile *profile, struct output_request request)
{
    struct error error;
    static struct live_outputs opened;
    struct live_outputs *outputs = &opened;
    assert_true(live_outputs_open(outputs, &request, NULL, profile, &error));
    struct event event = {.kind = EVENT_SAMPLE, .sample.weight = 5};
    event.sample.type =
        profile_add_type(profile, &(struct event_type){"a", UNIT_COUNT, .period = 5});
    event.sample.stack = profile_add_stack(profile, 0, profile_add_gap(profile, GAP_NO_FILE));
    struct sink *sink = &outputs->recording.writer->sink;
    assert_true(sink->accept(sink, &event, &error));
    return outputs;
}

TEST(nothing_appears_for_a_command_that_never_ran)
{
    CLEANUP(profile_free_indirect) struct profile *profile = profile_new();
    const char *paths[] = {"a.data", "a.svg"};
    live_outputs_free(open_with_sample(profile, (struct output_request){.paths = {paths, 2, 0}}));
    assert_int_equal(remove_files("*"), 0);
}

TEST(the_recording_appears_early_and_the_others_at_the_end)
{
    CLEANUP(profile_free_indirect) struct profile *profile = profile_new();
    const char *paths[] = {"a.folded", "a.data", "b.data"};
    struct file_owner owner = {geteuid() ? geteuid() : 65534, getegid()};
    struct live_outputs *outputs =
        open_with_sample(profile, (struct output_request){.paths = {paths, 3, 0}, .owner = &owner});
    struct error error;
    struct stat status;
    assert_true(live_recording_begin(&outputs->recording, &error));
    assert_int_equal(stat("a.data", &status), 0);
    assert_int_equal(status.st_uid, owner.uid);
    assert_int_equal(access("a.folded", F_OK), -1);
    assert_true(live_outputs_finish(outputs, &(struct filters){0}, RUN_GOOD, &error));
    live_outputs_free(outputs);
    CLEANUP(buffer_free) struct buffer folded = {0};
    assert_true(read_file("a.folded", &folded));
    assert_string_equal(buffer_text(&folded), "[broken: file not readable] 5\n");
    assert_int_equal(remove_files("*"), 3);
}

TEST(a_temporary_recording_is_kept_only_if_an_output_fails)
{
    const char *paths[] = {"a.svg", "/dev/full"};
    for (size_t count = 1; count <= COUNT_OF(paths); count++) {
        CLEANUP(profile_free_indirect) struct profile *profile = profile_new();
        struct live_outputs *outputs = open_with_sample(
            profile, (struct output_request){.paths = {paths, count, 0}, .format = "svg"});
        struct error error = {0};
        assert_true(live_recording_begin(&outputs->recording, &error));
        bool finished = live_outputs_finish(outputs, &(struct filters){0}, RUN_GOOD, &error);
        live_outputs_free(outputs);
        assert_int_equal(finished, count == 1);
        assert_true(finished || strstr(error.remedy, "a.svg.unfinished.data"));
        assert_int_equal(remove_files("*.data"), !finished);
        assert_int_equal(remove_files("*"), 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_appears_for_a_command_that_never_ran),
        cmocka_unit_test(the_recording_appears_early_and_the_others_at_the_end),
        cmocka_unit_test(a_temporary_recording_is_kept_only_if_an_output_fails),
    };
    return cmocka_run_group_tests(tests, enter_folder, leave_folder);
}
