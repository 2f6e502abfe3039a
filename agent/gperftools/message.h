/* Lines for standard error. They bypass stdio, which may be locked or closed already. */
#pragma once

void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Passes on what the helper or the agent had to say about the latest call. */
void say_failure(void);
