/*
 * Captures in, events out.
 *
 * A source tells the resolver, in time order, what its tasks do. The resolver keeps their address
 * spaces, makes stacks, and passes events to a sink. If the sink fails, it drops the events that
 * follow and reports that from resolver_maintain().
 */
#pragma once

#include "process/address_space.h"
#include "process/procfs.h"
#include "profile/event.h"
#include "profile/renewal.h"
#include "resolve/capture.h"
#include "resolve/recorded_machine.h"
#include "resolve/symbolizer.h"
#include "runtimes/jit/process.h"
#include "unwind/architecture.h"

#define RESOLVER_HOLDING_TIME (4 * SECOND)

/* For a source that works inside the kernel or the target. Each hook may be NULL. */
struct process_listener {
    /* A process began or changed. */
    void (*update)(struct process_listener *listener, int32_t pid,
                   struct known_interpreter interpreter);
    void (*remove)(struct process_listener *listener, int32_t pid);
    /* From now on each code object has to be announced again. */
    void (*forget_codes)(struct process_listener *listener);
    /* A process has other code since `time`: by a new mapping, or because it is new itself. */
    void (*map)(struct process_listener *listener, int32_t pid, uint64_t time);
};

struct resolver_options {
    const struct architecture *architecture;
    uint64_t wall_offset;                  /* from the events' clock to the real-time clock */
    bool kernel_is_hidden;                 /* its addresses cannot be named, and are not kept */
    bool walks_interpreters;               /* a source reads the frames of interpreters */
    const char *unwalked_note;             /* what to say otherwise on meeting one */
    struct recorded_machine *recorded;     /* NULL if the tasks run here and now; borrowed */
    struct jit_archive *jit_archive;       /* likewise */
    const struct preparation *preparation; /* of the command, or NULL; borrowed */
    bool names_promptly; /* generated code that is not listed gets its address within a second */
    bool keeps_code;     /* of hot functions */
    enum frame_detail detail;
    uid_t code_user;           /* only from files that this user may read */
    bool requests_names_early; /* asks each adopted process for its names at once */
};

struct resolver;

/* Borrows the profile and the sink. */
struct resolver *resolver_new(struct profile *profile, struct sink *sink,
                              const struct resolver_options *options);
void resolver_free(struct resolver *resolver);
/* It hears of what happens from now on. It has to last as long as the resolver is fed. */
void resolver_add_listener(struct resolver *resolver, struct process_listener *listener);

/* Reads the threads and mappings of a running process from /proc. */
void resolver_adopt(struct resolver *resolver, int32_t pid, uint64_t time);
/* The same for one that may have run another program since it was last heard of. */
void resolver_adopt_anew(struct resolver *resolver, int32_t pid, uint64_t time);
/* Follows a process whose present program is of no interest. */
void resolver_expect_exec(struct resolver *resolver, int32_t pid, int32_t parent_pid);
/* Opens a mapping's file at once, ahead of its turn in the stream, in case it is deleted. */
void resolver_prepare(struct resolver *resolver, const struct memory_mapping *mapping,
                      uint64_t time);

void resolver_fork(struct resolver *resolver, const struct moment *child, const struct fork *fork);
/* The same for a task that was already there, and so has mappings of its own. */
void resolver_introduce(struct resolver *resolver, const struct moment *task,
                        const struct fork *fork);
void resolver_rename(struct resolver *resolver, const struct moment *moment, const char *name,
                     bool is_exec);
void resolver_exit(struct resolver *resolver, const struct moment *moment,
                   const struct fork *parent);
void resolver_map(struct resolver *resolver, const struct moment *moment,
                  const struct memory_mapping *mapping);
/* The same with a file that the source has found. Retains its binary, which may be NULL. */
void resolver_map_file(struct resolver *resolver, const struct moment *moment,
                       const struct memory_mapping *mapping, struct mapped_file file);
void resolver_unmap(struct resolver *resolver, int32_t pid, uint64_t start, uint64_t end);
/* Passes on an EVENT_PERF_MMAP or EVENT_PERF_MMAP2. The kernel's pid is -1. */
void resolver_list_mapping(struct resolver *resolver, const struct moment *moment,
                           enum event_kind kind, const struct memory_mapping *mapping);
void resolver_kernel_symbol(struct resolver *resolver, uint64_t start, uint64_t size,
                            const char *name, const char *module);
/* Passes on what a runtime's walker sends ahead of its captures. */
void resolver_runtime_record(struct resolver *resolver, const struct runtime *runtime,
                             struct cursor record);

/* Whether it is followed, or was until a moment ago. */
bool resolver_knows(const struct resolver *resolver, int32_t pid);
bool resolver_is_running(const struct resolver *resolver, int32_t pid);
/* Whether any process that is followed may generate code. */
bool resolver_has_generated_code(const struct resolver *resolver);
/* The kernel's name for it. */
const char *resolver_thread_name(struct resolver *resolver, const struct moment *moment);
/* The name that its samples get, which may be its interpreter's. */
const char *resolver_thread_title(struct resolver *resolver, const struct moment *moment);
/* Appends those that are running. */
void resolver_list_processes(const struct resolver *resolver, struct id_list *pids);
/* Calls `visit` for the code that each process has mapped now. */
void resolver_visit_mappings(const struct resolver *resolver,
                             void (*visit)(void *context, int32_t pid,
                                           const struct mapping *mapping),
                             void *context);
/* The file of the code at an address, and its region's bias; or NULL. */
const struct binary *resolver_binary_at(const struct resolver *resolver, int32_t pid,
                                        uint64_t address, uint64_t *bias);
/*
 * Whether the file of this size that a process has mapped is open and known by its build id, and
 * has started no runtime. For RESOLVER_HOLDING_TIME, further mappings of it may then be told late.
 */
bool resolver_holds_plain_file(const struct resolver *resolver, int32_t pid, uint64_t size);
/* The code that a process has mapped, or NULL. It holds until the resolver is next fed. */
const struct address_space *resolver_address_space(const struct resolver *resolver, int32_t pid);
struct known_interpreter resolver_interpreter(const struct resolver *resolver, int32_t pid);
/* That of the thread's latest sample on a CPU, or 0. */
stack_id resolver_running_stack(const struct resolver *resolver, int32_t pid, int32_t tid);

stack_id resolver_stack(struct resolver *resolver, const struct capture *capture);
/* Whether that stack may have broken at a mapping that the resolver has not been told of. */
bool resolver_may_lack_mapping(const struct resolver *resolver);
/* The stack with "[kernel]" as its leaf: system time whose functions are not known. */
stack_id resolver_in_kernel(struct resolver *resolver, stack_id stack);
/* A stack that is only a gap. */
stack_id resolver_gap(struct resolver *resolver, enum gap gap);
void resolver_sample(struct resolver *resolver, const struct moment *moment,
                     const struct sample *sample);
/* Weight that the kernel has counted for a process, and that no sample has placed. */
struct unsampled {
    type_id type;
    enum gap reason;
    uint64_t weight;
    bool in_kernel;
};

/* It goes to the process's only thread, or else to one without an id. A pid of 0 is unknown. */
void resolver_unsampled(struct resolver *resolver, int32_t pid, uint64_t time,
                        const struct unsampled *unsampled);
/* The event that this would pass on. */
struct event resolver_unsampled_event(struct resolver *resolver, int32_t pid, uint64_t time,
                                      const struct unsampled *unsampled);
void resolver_loss(struct resolver *resolver, const struct moment *moment, const struct loss *loss);
/* Records of forks or mappings may have been lost, so what is known has to be checked. */
void resolver_distrust_tasks(struct resolver *resolver);

/* For a source that makes its own stacks and events. */
/* The frame for the whole native function around an address. */
frame_id resolver_function_frame(struct resolver *resolver, int32_t pid, uint64_t address);
/* As symbolizer_add_call_site(), for a return address. It gives `caller` if that is elsewhere. */
frame_id resolver_call_site_frame(struct resolver *resolver, int32_t pid, uint64_t address,
                                  frame_id caller, bool is_in_callee);

struct unwound_frame {
    frame_id frame;
    uint64_t return_address; /* into it, in the process; 0 if it was not left by a call */
    uint64_t top;            /* its caller's stack pointer; not known for the last frame */
};

typedef VECTOR(struct unwound_frame) unwound_frames;

/* Only the native frames of a capture, leaf first. Returns why they end short of the root. */
enum gap resolver_unwind(struct resolver *resolver, const struct capture *capture,
                         unwound_frames *frames);
/* The row that the thread's samples get. */
thread_id resolver_known_thread(struct resolver *resolver, const struct moment *moment);
/* The thread's row, after giving it this name. */
thread_id resolver_thread_row(struct resolver *resolver, const struct moment *moment,
                              const char *name);
/* It moves the time up to that of the event before. */
void resolver_pass_on(struct resolver *resolver, struct event *event);

/*
 * Empties the profile's tables, as profile_renew() does, and goes on with the same tasks. Call it
 * between drains, and when the sink has no more use for the ids so far. The caller frees the
 * result.
 */
struct renewal resolver_renew(struct resolver *resolver);

/* Call it often. It takes in new names, and lets go of what ended long before `time`. */
bool resolver_maintain(struct resolver *resolver, uint64_t time, struct error *error);
/* For a recorded machine, whose events wait for their names: passes on all of them. */
void resolver_settle(struct resolver *resolver);
/* Has the frames so far named while the caller goes on. */
void resolver_begin_names(struct resolver *resolver);
/* Waits up to `patience` nanoseconds for the outstanding names. True when there are none. */
bool resolver_await_names(struct resolver *resolver, uint64_t patience);
/* Before frames are passed on for good: those that wait only for a line get their names. */
void resolver_hurry_names(struct resolver *resolver);
