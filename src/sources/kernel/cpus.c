#include "sources/kernel/cpus.h"

#include "base/system.h"

#include <unistd.h>

enum {
    CPU_NUMBER_MAX = 65535
};

void cpus_parse(const char *text, struct id_list *cpus)
{
    for (char *end;; text = end + (*end == ',')) {
        long first = strtol(text, &end, 10);
        if (end == text)
            return;
        long last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        for (long cpu = first; cpu >= 0 && cpu <= last && cpu <= CPU_NUMBER_MAX; cpu++)
            vector_push(&cpus->ids, (int32_t)cpu);
    }
}

static void list_from(const char *path, struct id_list *cpus)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    /* A container may have no /sys. */
    if (!read_file(path, &text))
        buffer_printf(&text, "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
    cpus_parse(buffer_text(&text), cpus);
}

void cpus_list_present(struct id_list *cpus)
{
    list_from("/sys/devices/system/cpu/present", cpus);
}

void cpus_list_online(struct id_list *cpus)
{
    list_from("/sys/devices/system/cpu/online", cpus);
}
