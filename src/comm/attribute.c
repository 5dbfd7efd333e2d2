#include "comm/attribute.h"

#include "base/callers.h"
#include "base/lock.h"
#include "base/memory.h"

struct keyval {
    enum handle_kind kind;
    attribute_copier *copy;
    attribute_deleter *delete;
    void *state;
    uintptr_t handle; /* its index is the user's key */
    int references;   /* the user's, and one for each attribute */
    bool freed;       /* by the user */
};

/* An object's attributes are a list, newest first. Any callback may change it, so no link is kept
 * across one. */
struct attribute {
    struct attribute *next;
    struct keyval *keyval;
    void *value;
    bool leaving; /* its delete callback is running, and only that callback's caller may free it */
};

static int key_of(const struct keyval *keyval)
{
    return (int)(uint32_t)keyval->handle;
}

int keyval_new(enum handle_kind kind, attribute_copier *copy, attribute_deleter *delete,
               void *state)
{
    struct keyval *keyval = memory_new(1, sizeof *keyval);
    *keyval = (struct keyval){kind, copy, delete, state, .references = 1};
    keyval->handle = handle_new(HANDLE_KEYVAL, keyval);
    return key_of(keyval);
}

enum status keyval_find(enum handle_kind kind, int key, struct keyval **keyval)
{
    *keyval = handle_find(HANDLE_KEYVAL, handle_from_index(key));
    if (!*keyval)
        return fail(ERR_KEYVAL, "%d is not a key that the program has created and not yet freed",
                    key);
    if ((*keyval)->kind != kind)
        return fail(ERR_KEYVAL, "key %d was created for another kind of object", key);
    return OK;
}

static void keyval_release(struct keyval *keyval)
{
    if (--keyval->references > 0)
        return;
    handle_free(keyval->handle);
    free(keyval);
}

void keyval_free(struct keyval *keyval)
{
    if (keyval->freed) /* libraries free their key in its delete callback, once for each object */
        return;
    keyval->freed = true;
    keyval_release(keyval);
}

static struct attribute *find(const struct dressing *object, const struct keyval *keyval)
{
    struct attribute *attribute = object->attributes;
    while (attribute && attribute->keyval != keyval)
        attribute = attribute->next;
    return attribute;
}

static void push(struct attribute **list, struct keyval *keyval, void *value)
{
    struct attribute attribute = {.next = *list, .keyval = keyval, .value = value};
    *list = memory_clone(&attribute, sizeof attribute);
    keyval->references++;
}

static void drop(struct attribute **list, struct attribute *attribute)
{
    while (*list != attribute)
        list = &(*list)->next;
    *list = attribute->next;
    keyval_release(attribute->keyval);
    free(attribute);
}

static enum status callback_status(int code, const char *callback, const struct keyval *keyval)
{
    if (code == 0)
        return OK;
    return fail(code, "the %s callback of key %d returned %d", callback, key_of(keyval), code);
}

static enum status call_delete(const struct dressing *object, struct attribute *attribute)
{
    const struct keyval *keyval = attribute->keyval;
    if (!keyval->delete)
        return OK;
    uintptr_t handle = object->handle;
    attribute->leaving = true;
    runtime_unlock();
    int code = callers.delete_attribute((any_function *)keyval->delete, handle, key_of(keyval),
                                        attribute->value, keyval->state);
    runtime_lock();
    attribute->leaving = false;
    return callback_status(code, "delete", keyval);
}

bool attribute_get(const struct dressing *object, const struct keyval *keyval, void **value)
{
    const struct attribute *attribute = find(object, keyval);
    if (attribute)
        *value = attribute->value;
    return attribute;
}

enum status attribute_delete(struct dressing *object, const struct keyval *keyval)
{
    struct attribute *attribute = find(object, keyval);
    if (!attribute || attribute->leaving)
        return OK;
    TRY(call_delete(object, attribute));
    drop(&object->attributes, attribute);
    return OK;
}

enum status attribute_set(struct dressing *object, struct keyval *keyval, void *value)
{
    enum status status = OK;
    keyval->references++;
    /* Another thread may set a value while the old one is being deleted. */
    for (const struct attribute *old;
         status == OK && (old = find(object, keyval)) && !old->leaving;)
        status = attribute_delete(object, keyval);
    if (status == OK)
        push(&object->attributes, keyval, value);
    keyval_release(keyval);
    return status;
}

enum status attributes_delete(struct dressing *object)
{
    while (object->attributes) {
        struct attribute *newest = object->attributes;
        if (newest->leaving)
            return fail(ERR_OTHER,
                        "the object cannot be freed during the delete callback of key %d",
                        key_of(newest->keyval));
        TRY(call_delete(object, newest));
        drop(&object->attributes, newest);
    }
    return OK;
}

static enum status copy_one(const struct dressing *from, struct dressing *to, struct keyval *keyval)
{
    void *value;
    uintptr_t handle = from->handle;
    if (!keyval->copy || !attribute_get(from, keyval, &value))
        return OK;
    int keep = 1;
    if (keyval->copy != ATTRIBUTE_SAME_VALUE) {
        void *copy = NULL;
        keep = 0;
        runtime_unlock();
        int code = callers.copy_attribute((any_function *)keyval->copy, handle, key_of(keyval),
                                          keyval->state, value, &copy, &keep);
        runtime_lock();
        TRY(callback_status(code, "copy", keyval));
        value = copy;
    }
    if (keep)
        push(&to->attributes, keyval, value);
    return OK;
}

/* Deletes all attributes whatever their callbacks say, and keeps the recorded message. */
static void discard(struct dressing *object)
{
    char *message = text_clone(status_message());
    while (attributes_delete(object) != OK)
        drop(&object->attributes, object->attributes);
    status_record("%s", message);
    free(message);
}

enum status attributes_copy(const struct dressing *from, struct dressing *to)
{
    struct attribute *oldest_first = NULL;
    for (const struct attribute *attribute = from->attributes; attribute;
         attribute = attribute->next)
        push(&oldest_first, attribute->keyval, NULL);
    enum status status = OK;
    while (oldest_first) {
        if (status == OK)
            status = copy_one(from, to, oldest_first->keyval);
        drop(&oldest_first, oldest_first);
    }
    if (status != OK)
        discard(to);
    return status;
}
