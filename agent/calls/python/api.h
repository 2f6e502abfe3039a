/*
 * The part of CPython's C API that the hooks use. It is found at run time, so that one library
 * serves every version and build, and none needs headers.
 */
#pragma once

#include "calls/calls.h"

typedef struct python_object object;

struct python_method {
    const char *name;
    object *(*function)(object *self, object *const *arguments, ssize_t count);
    int flags;
    const char *documentation;
};

struct python_api {
    int minor_version;
    object *none;
    int (*is_initialized)(void);
    int (*add_audit_hook)(int (*hook)(const char *event, object *arguments, void *data),
                          void *data);
    int (*at_exit)(void (*function)(void));
    void *(*main_interpreter)(void);
    void *(*newest_interpreter)(void);
    void *(*running_thread)(void);  /* up to 3.11, whichever holds the interpreter's lock */
    object *(*running_frame)(void); /* borrowed */
    int (*take_lock)(void);
    void (*give_back_lock)(int taken);
    int (*line_at)(object *code, int offset);
    void (*retain)(object *value);
    void (*release)(object *value); /* takes NULL too */
    void (*fetch_error)(object **type, object **value, object **traceback);
    void (*restore_error)(object *type, object *value, object *traceback);
    void (*clear_error)(void);
    object *(*attribute)(object *owner, const char *name);
    object *(*call_method)(object *owner, const char *name, const char *format, ...);
    object *(*encode)(object *text, const char *encoding, const char *errors);
    char *(*bytes_of)(object *bytes);
    ssize_t (*size_of_bytes)(object *bytes);
    long (*number_of)(object *number);
    object *(*new_dictionary)(void);
    object *(*new_function)(struct python_method *method, object *self, object *module);
    object *(*compile)(const char *text, const char *file, int start);
    object *(*run_text)(const char *text, int start, object *globals, object *locals, void *flags);
    object *(*system_object)(const char *name);
    ssize_t (*request_extra)(void (*release)(void *extra));
    int (*get_extra)(object *code, ssize_t index, void **extra);
    int (*set_extra)(object *code, ssize_t index, void *extra);
};

extern struct python_api python;

/* False if there is no CPython of a known version in this process. */
bool python_find_api(void);
/* The value of an attribute, or 0. */
uint32_t python_number_of(object *owner, const char *name);
