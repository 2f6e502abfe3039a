/*
 * One `stackwell trace -p`, from its request to its end. A thread of ours listens on a socket
 * beside the runtime's, which can be reached in any container, and then talks as abi/calls.h says.
 * However the stackwell process ends, that closes the connection, and the methods get their code
 * back.
 */
#pragma once

#include "abi/coreclr.h"

/* Gives one of the answers of abi/coreclr.h. Only one thread calls this. */
uint32_t attachment_start(const void *bytes, uint32_t size);
