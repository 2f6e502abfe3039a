/* What a .NET runtime sends on its diagnostics socket. */
#include "fuzz.h"

#include "runtimes/dotnet/diagnostics.h"
#include "runtimes/dotnet/method_events.h"
#include "runtimes/runtime.h"

void fuzz_event_pipe(struct cursor bytes)
{
    if (diagnostics_take_reply(&bytes, &(uint64_t){0}) != DIAGNOSTICS_DONE)
        return;
    CLEANUP(method_events_free) struct method_events events = {0};
    CLEANUP(nettrace_free) struct nettrace trace = {0};
    /* It comes in two pieces. */
    for (size_t share = 2; share; share--) {
        struct cursor rest = bytes;
        struct cursor piece = cursor_slice(&rest, cursor_remaining(&rest) / share);
        for (struct nettrace_event event; nettrace_next(&trace, &piece, &event);)
            method_events_accept(&events, &event);
        cursor_bytes(&bytes, piece.position);
        CLEANUP(method_list_free) method_list methods = method_events_take(&events);
        vector_for_each (method, &methods) {
            CLEANUP(jit_name_free) struct jit_name name;
            jit_name_read(runtime_mapped_by("/libcoreclr.so"), method->name, &name);
            AUTO_FREE il_map map = {0};
            method_origin_read(cursor_over(method->details.bytes, method->details.size),
                               &(struct method_origin){0}, &map);
        }
    }
}
