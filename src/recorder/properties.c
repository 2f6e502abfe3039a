#include "recorder/properties.h"

#include "base/system.h"
#include "formats/ctf/lttng/layout.h"
#include "profile/command.h"

#include <glob.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    /* Helpers that end with their parent take a moment to notice. */
    SURVIVAL_NAPS = 20,
    NAP_MICROSECONDS = 5000,
    SURVIVORS_LISTED = 16,
};

void add_host_properties(struct profile *profile)
{
    struct utsname host = {0};
    uname(&host);
    profile_add_property(profile, PROPERTY_VERSION, STACKWELL_VERSION);
    profile_add_property(profile, PROPERTY_HOST, host.nodename);
    profile_add_property(profile, PROPERTY_KERNEL, host.release);
    profile_add_property(profile, PROPERTY_ARCHITECTURE, host.machine);
    profile_add_number(profile, PROPERTY_CPUS, (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
    profile_add_property(profile, PROPERTY_CLOCK, "monotonic");
    profile_add_number(profile, PROPERTY_WALL_OFFSET, wall_clock_offset());
}

void add_kernel_view_properties(struct profile *profile)
{
    profile_add_property(profile, PROPERTY_CTF_LAYOUT, CTF_LAYOUT_LTTNG);
    CLEANUP(globfree) glob_t disks = {0};
    glob("/sys/block/*", 0, NULL, &disks);
    for (size_t i = 0; i < disks.gl_pathc; i++) {
        AUTO_FREE char *size = format_string("%s/size", disks.gl_pathv[i]);
        AUTO_FREE char *path = format_string("%s/dev", disks.gl_pathv[i]);
        CLEANUP(buffer_free) struct buffer number = {0};
        if (!read_number(size, 0) || !read_file(path, &number))
            continue;
        AUTO_FREE char *disk = format_string("%.*s %s", (int)strcspn(buffer_text(&number), "\n"),
                                             buffer_text(&number), base_name(disks.gl_pathv[i]));
        profile_add_property(profile, PROPERTY_DISK, disk);
    }
}

void add_target_property(struct profile *profile, const struct recorder_config *config)
{
    const struct target *target = &config->target;
    CLEANUP(buffer_free) struct buffer text = {0};
    switch (target->kind) {
    case TARGET_COMMAND:
        command_add_words(&text, config->command);
        break;
    case TARGET_PROCESSES:
    case TARGET_CALLER:
        vector_for_each (pid, &target->pids.ids) {
            struct task_status status = {0};
            procfs_read_status(*pid, &status);
            buffer_printf(&text, "%s%s (pid %d)", text.size ? ", " : "", status.name, *pid);
        }
        break;
    case TARGET_CGROUP:
        buffer_printf(&text, COMMAND_OF_CGROUP "%s", target->cgroup);
        break;
    case TARGET_MACHINE:
        buffer_add_string(&text, COMMAND_OF_MACHINE);
        break;
    }
    profile_add_property(profile, PROPERTY_COMMAND, buffer_text(&text));
}

void note_survivors(struct profile *profile, const struct accounting *accounting)
{
    CLEANUP(id_list_free) struct id_list pids = {0};
    accounting_list_descendants(accounting, &pids);
    for (int i = 0; pids.ids.count && i < SURVIVAL_NAPS; i++) {
        usleep(NAP_MICROSECONDS);
        pids.ids.count = 0;
        accounting_list_descendants(accounting, &pids);
    }
    CLEANUP(buffer_free) struct buffer names = {0};
    CLEANUP(buffer_free) struct buffer numbers = {0};
    size_t listed = 0;
    vector_for_each (pid, &pids.ids) {
        /* -p includes the descendants. */
        struct task_status status;
        if (!procfs_read_status(*pid, &status) || id_list_contains(&pids, status.parent_pid) ||
            listed++ >= SURVIVORS_LISTED)
            continue;
        buffer_printf(&names, "%s%s", names.size ? ", " : "", status.name);
        buffer_printf(&numbers, "%s%d", numbers.size ? "," : "", *pid);
    }
    if (!listed)
        return;
    profile_add_note(
        profile,
        "The command has ended, but its children run on unrecorded: %s%s. To record them, run "
        "`stackwell record -p %s`, or keep the command in the foreground.",
        buffer_text(&names), listed > SURVIVORS_LISTED ? " and more" : "", buffer_text(&numbers));
}
