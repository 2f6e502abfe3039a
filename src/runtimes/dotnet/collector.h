/*
 * Finds .NET's garbage collector by the messages of the runtime's stress log, which release builds
 * have too. That costs the process nothing, and needs neither symbols nor diagnostics.
 */
#pragma once

#include "process/binary.h"
#include "runtimes/collector.h"

/* The functions that run a collection, and the one in which other threads wait for its end. */
struct collector dotnet_find_collector(struct binary *binary, struct unwind_table *table);
