#include "symbols/kernel/address_lookup.h"

#include "base/seccomp_probe.h"
#include "base/system.h"

#include <bpf/bpf.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* The one value of a map, which the program reads and writes. */
struct exchange {
    uint64_t address;
    char text[640]; /* the longest name, and a module's */
};

struct address_lookup {
    int program;
    struct exchange *exchange; /* mapped */
    char alias[32];
};

static int create_map(uint32_t value_size, uint32_t flags)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = flags);
    return bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(uint32_t), value_size, 1, &options);
}

/* The verifier takes a format only from a map that can no longer change. */
static int create_format(void)
{
    static const char format[8] = "%pS";
    AUTO_CLOSE int map = create_map(sizeof format, BPF_F_RDONLY_PROG);
    if (map < 0 || bpf_map_update_elem(map, &(uint32_t){0}, format, BPF_ANY) != 0 ||
        bpf_map_freeze(map) != 0)
        return -1;
    return take_descriptor(&map);
}

#define SET_NUMBER(target, number)                                                                 \
    {                                                                                              \
        .code = BPF_ALU64 | BPF_MOV, .dst_reg = (target), .imm = (number)                          \
    }
#define SET_POINTER(target, map, offset)                                                           \
    {.code = BPF_LD | BPF_DW, .dst_reg = (target), .src_reg = BPF_PSEUDO_MAP_VALUE, .imm = (map)}, \
    {                                                                                              \
        .imm = (offset)                                                                            \
    }

/* Written out, so that builds without the BPF sampler have it too. */
static int load_program(int exchange_map)
{
    AUTO_CLOSE int format = create_format();
    const struct bpf_insn code[] = {
        SET_POINTER(BPF_REG_1, exchange_map, offsetof(struct exchange, text)),
        SET_NUMBER(BPF_REG_2, sizeof(struct exchange) - offsetof(struct exchange, text)),
        SET_POINTER(BPF_REG_3, format, 0),
        SET_POINTER(BPF_REG_4, exchange_map, offsetof(struct exchange, address)),
        SET_NUMBER(BPF_REG_5, sizeof(uint64_t)),
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_snprintf},
        {.code = BPF_JMP | BPF_EXIT},
    };
    return format < 0 ? -1
                      : bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "stackwell_names",
                                      "Dual MIT/GPL", code, COUNT_OF(code), NULL);
}

struct address_lookup *address_lookup_new(void)
{
    AUTO_CLOSE int map =
        seccomp_spares(SYS_bpf) ? create_map(sizeof(struct exchange), BPF_F_MMAPABLE) : -1;
    AUTO_CLOSE int program = map < 0 ? -1 : load_program(map);
    void *exchange = program < 0 ? MAP_FAILED
                                 : mmap(NULL, sizeof(struct exchange), PROT_READ | PROT_WRITE,
                                        MAP_SHARED, map, 0);
    if (exchange == MAP_FAILED)
        return NULL;
    struct address_lookup *lookup = allocate(1, sizeof *lookup);
    lookup->exchange = exchange;
    lookup->program = take_descriptor(&program);
    return lookup;
}

void address_lookup_free(struct address_lookup *lookup)
{
    if (!lookup)
        return;
    close_indirect(&lookup->program);
    munmap(lookup->exchange, sizeof *lookup->exchange);
    free(lookup);
}

/* "bpf_prog_TAG_NAME" or "bpf_trampoline_KEY". Functions of the kernel have these prefixes too. */
static bool is_bpf_code(const char *name)
{
    enum {
        TAG_LENGTH = 16
    };
    return (starts_with(name, "bpf_prog_") &&
            strspn(name + strlen("bpf_prog_"), "0123456789abcdef") == TAG_LENGTH) ||
           (starts_with(name, "bpf_trampoline_") &&
            strspn(name + strlen("bpf_trampoline_"), "0123456789"));
}

/* An address without a symbol, and the other code of BPF, tracers and probes. */
static bool may_be_generated(const char *name)
{
    static const char *const prefixes[] = {"0x",
                                           "bpf_dispatcher_",
                                           "bpf__",
                                           "ftrace_trampoline",
                                           "kprobe_insn_page",
                                           "kprobe_optinsn_page"};
    return starts_with_any(name, prefixes, COUNT_OF(prefixes));
}

/* On x86-64 these are one function for all ways in. The others have a function for each. */
static bool takes_no_argument(const char *system_call)
{
    static const char *const calls[] = {
        "fork",        "getegid",    "geteuid", "getgid",          "getpgrp",
        "getpid",      "getppid",    "gettid",  "getuid",          "inotify_init",
        "munlockall",  "ni_syscall", "pause",   "restart_syscall", "rt_sigreturn",
        "sched_yield", "setsid",     "sync",    "vfork",           "vhangup"};
    return equals_any(system_call, calls, COUNT_OF(calls));
}

/* The kernel gives the first of a function's names, which is not always that of a table. */
static const char *usual_alias(struct address_lookup *lookup, const char *name)
{
    if (starts_with(name, "__pi_")) /* for start-up code that is not relocated yet */
        return name + strlen("__pi_");
    if (!starts_with(name, "__do_sys_") && !starts_with(name, "__ia32_sys_"))
        return name;
    const char *system_call = strstr(name, "_sys_") + strlen("_sys_");
    if (!takes_no_argument(system_call))
        return name;
    snprintf(lookup->alias, sizeof lookup->alias, "__x64_sys_%s", system_call);
    return lookup->alias;
}

bool address_lookup_ask(struct address_lookup *lookup, uint64_t address,
                        struct kallsyms_entry *entry)
{
    if (!lookup)
        return false;
    struct exchange *exchange = lookup->exchange;
    exchange->address = address;
    exchange->text[0] = '\0';
    LIBBPF_OPTS(bpf_test_run_opts, run);
    if (bpf_prog_test_run_opts(lookup->program, &run) != 0)
        return false;
    char *rest = exchange->text;
    char *place = strsep(&rest, " "); /* "name+0x1a/0x40" */
    const char *size = strchr(place, '/');
    const char *name = usual_alias(lookup, strsep(&place, "+"));
    *entry = (struct kallsyms_entry){.end = size ? strtoull(size + 1, NULL, 16) : 0,
                                     .name = kallsyms_is_padding(name) ? NULL : name,
                                     .module = is_bpf_code(name) ? BPF_MODULE_NAME : rest};
    /* The kernel counts the address after a BPF program as a part of it. */
    if (size && place && strtoull(place, NULL, 16) >= entry->end && is_bpf_code(name))
        entry->name = NULL;
    return !entry->name || (!may_be_generated(name) && kallsyms_is_function(name));
}
