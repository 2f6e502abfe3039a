/* Gets one of our libraries into a command, by its environment: "NAME=VALUE", each with a NUL. */
#pragma once

#include "abi/agent.h"
#include "base/buffer.h"
#include "base/error.h"

struct preload_remedies {
    const char *if_static, *if_foreign, *if_privileged;
};

/* Fails if the command's file shows that no library can be preloaded into it. */
bool preload_check(const char *command, const char *library_title,
                   const struct preload_remedies *remedies, struct error *error);
bool preload_add(struct buffer *variables, const char *name, struct error *error);
void preload_invite(struct buffer *variables, const char *variable,
                    const struct agent_invitation *invitation);
