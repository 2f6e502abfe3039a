/* Gives the runtime a method's body with the hooks in it, and its module what that refers to. */
#pragma once

#include "coreclr/method.h"
#include "coreclr/runtime.h"

/* `control` is what the runtime asks with. If this fails, the method keeps its body. */
bool instrument(struct definition definition, struct method *method, struct com_object *control);
