/* The name and the labels that the server files a profile under. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "push/options.h"

#define SERVICE_KEY "service_name"

/* Adds "KEY=VALUE", which it borrows, unless the server would refuse or misread it. */
bool labels_add(label_list *labels, const char *label, struct error *error);

/*
 * "service{key=value,...}". A service_name or a hostname that the labels lack is taken from the
 * profile; failing that, the service is named after `fallback`. A `recorder` above 1 is a label
 * too. The caller frees it.
 */
char *series_name(const label_list *labels, const struct profile *profile, const char *fallback,
                  unsigned recorder);

/* Replaces by "_" each byte that is no letter or digit, nor among `also_allowed`. */
void keep_to_plain_characters(char *text, const char *also_allowed);
