/* Attributes: values that users cache on objects, under keys with callbacks. A callback gets
 * dressing->handle, runs without the runtime lock, and may change any attribute. */
#pragma once

#include <stdbool.h>

#include "base/handle.h"
#include "base/status.h"

typedef int attribute_copier(void *handle, int key, void *state, void *value, void *copy,
                             int *keep);
typedef int attribute_deleter(void *handle, int key, void *value, void *state);

/* As a copier: the copy has the same value. NULL: the copy lacks the attribute. */
#define ATTRIBUTE_SAME_VALUE ((attribute_copier *)1)

struct keyval;

/* A key for objects of this kind. */
int keyval_new(enum handle_kind kind, attribute_copier *copy, attribute_deleter *delete,
               void *state);
enum status keyval_find(enum handle_kind kind, int key, struct keyval **keyval);

/* The key lasts until its attributes are gone. */
void keyval_free(struct keyval *keyval);

bool attribute_get(const struct dressing *object, const struct keyval *keyval, void **value);
enum status attribute_set(struct dressing *object, struct keyval *keyval, void *value);
enum status attribute_delete(struct dressing *object, const struct keyval *keyval);

/* For a dup. `to` has its handle and no attributes, and after a failure it has none again. */
enum status attributes_copy(const struct dressing *from, struct dressing *to);

/* For a free, while the handle is still valid. Deletes the newest first. If a callback fails, that
 * attribute and the older ones stay, and so should the object. The name is the object's to free. */
enum status attributes_delete(struct dressing *object);
