#include "perf/idle.h"

#include "base/system.h"

#include <stdio.h>
#include <stdlib.h>

struct interrupt_code interrupt_code_of_kernel(void)
{
    struct interrupt_code code = {0};
    const struct {
        const char *ending;
        uint64_t *address;
    } wanted[] = {
        {" __irqentry_text_start\n", &code.sections[0].start},
        {" __irqentry_text_end\n", &code.sections[0].end},
        {" __softirqentry_text_start\n", &code.sections[1].start},
        {" __softirqentry_text_end\n", &code.sections[1].end},
    };
    FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!symbols)
        return code;
    char line[1024];
    for (size_t found = 0; found < COUNT_OF(wanted) && fgets(line, sizeof line, symbols);) {
        for (size_t i = 0; i < COUNT_OF(wanted); i++) {
            if (ends_with(line, wanted[i].ending)) {
                *wanted[i].address = strtoull(line, NULL, 16);
                found++;
            }
        }
    }
    fclose(symbols);
    return code;
}

bool capture_is_in_interrupt(const struct capture *capture, const struct interrupt_code *code)
{
    for (size_t depth = 0; depth < capture->kernel_count; depth++)
        for (size_t i = 0; i < COUNT_OF(code->sections); i++)
            if (capture->kernel_chain[depth] >= code->sections[i].start &&
                capture->kernel_chain[depth] < code->sections[i].end)
                return true;
    return false;
}
