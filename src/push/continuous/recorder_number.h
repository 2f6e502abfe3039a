/*
 * Tells apart the recorders of a machine that push to one server at the same time. The server
 * keeps one profile for the same labels and millisecond, and recorders that start together meet it.
 */
#pragma once

#include <stdint.h>

/*
 * The lowest number from 1 on that no other process has for this key, so that the server's series
 * stay few. It is this process's until it ends.
 */
unsigned claim_recorder_number(uint64_t destination_key);
