/* Captured graphs, their replay, and the user objects that they keep alive. An executable graph is
 * a copy of the graph. */
#include "gpusim/stream.h"

struct CUuserObject_st {
    struct object object;
    CUhostFn destroy;
    void *argument;
    unsigned count;
    uint64_t lane; /* where its destructor queues, behind the launches that need it */
};

struct reference {
    struct list link;
    CUuserObject object;
    unsigned count;
};

static void issue_for(CUuserObject object, struct operation *operation)
{
    operation->context = object->object.context;
    operation->stream = object->lane;
    operation_issue(operation);
}

static void release(CUuserObject object, unsigned count)
{
    object->count -= count;
    if (object->count > 0)
        return;
    issue_for(object, host_function_new(object->destroy, object->argument));
    object_free(&object->object);
}

static void add_reference(CUgraph graph, CUuserObject object, unsigned count)
{
    struct reference *reference = sim_new(1, sizeof *reference);
    *reference = (struct reference){.object = object, .count = count};
    list_append(&graph->references, &reference->link);
}

static void clear_graph(struct object *object)
{
    CUgraph graph = (CUgraph)object;
    while (!list_empty(&graph->operations))
        free(CONTAINER_OF(list_pop(&graph->operations), struct operation, link));
    while (!list_empty(&graph->references)) {
        struct reference *held = CONTAINER_OF(list_pop(&graph->references), struct reference, link);
        /* It may have gone with its context. */
        if (object_exists(held->object, OBJECT_USER)) {
            issue_for(held->object, operation_after(graph->last_launch));
            release(held->object, held->count);
        }
        free(held);
    }
}

CUgraph graph_new(CUcontext context, uint64_t origin)
{
    CUgraph graph = object_new(sizeof *graph, OBJECT_GRAPH, context);
    graph->object.clear = clear_graph;
    graph->origin = origin;
    list_init(&graph->operations);
    list_init(&graph->references);
    return graph;
}

static struct operation *duplicate(const struct operation *operation)
{
    return memcpy(sim_new(1, operation->bytes), operation, operation->bytes);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags)
{
    ENTER_CONTEXT();
    REQUIRE_POINTER(executable);
    PASS(object_check(graph, OBJECT_GRAPH));
    REQUIRE(flags == 0, NOT_SUPPORTED, "the simulator lacks flags %#llx", flags);
    CUgraph copy = graph_new(context, graph->origin);
    copy->object.kind = OBJECT_EXECUTABLE;
    copy->count = graph->count;
    LIST_FOR_EACH (link, &graph->operations)
        list_append(&copy->operations, &duplicate(OPERATION(link))->link);
    LIST_FOR_EACH (link, &graph->references) {
        const struct reference *held = CONTAINER_OF(link, struct reference, link);
        held->object->count += held->count;
        add_reference(copy, held->object, held->count);
    }
    *executable = (CUgraphExec)copy;
    return CUDA_SUCCESS;
}

/* Each stream of the capture gets a stand-in. The operations get consecutive serial numbers, so
 * those that they wait for are all off by the same amount. */
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    ENTER();
    CUcontext context;
    PASS(object_check(executable, OBJECT_EXECUTABLE));
    PASS(stream_context(stream, &context));
    REQUIRE(!stream_is_capturing(stream), STREAM_CAPTURE_UNSUPPORTED, "the stream is capturing");
    CUgraph graph = (CUgraph)executable;
    uint64_t lanes = stream_new_id() << 32;
    struct operation *start = operation_after(0);
    start->after = stream_add(stream, context, operation_after(graph->last_launch));
    start->context = graph->object.context;
    start->stream = lanes + graph->origin;
    uint64_t first = operation_issue(start), last = first;
    LIST_FOR_EACH (link, &graph->operations) {
        struct operation *operation = duplicate(OPERATION(link));
        bool in_origin = operation->stream == graph->origin;
        operation->stream += lanes;
        operation->blocking = false;
        operation->after += first;
        uint64_t serial = event_issue_from_graph(operation);
        last = in_origin ? serial : last;
    }
    graph->last_launch = stream_add(stream, context, operation_after(last));
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    ENTER();
    PASS(object_check(graph, OBJECT_GRAPH));
    object_free(&graph->object);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    ENTER();
    PASS(object_check(executable, OBJECT_EXECUTABLE));
    object_free((struct object *)executable);
    return CUDA_SUCCESS;
}

CUresult cuUserObjectCreate(CUuserObject *object, void *argument, CUhostFn destroy, unsigned count,
                            unsigned flags)
{
    ENTER_CONTEXT();
    REQUIRE(object && destroy && count > 0, INVALID_VALUE, "an argument is NULL or 0");
    REQUIRE(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, INVALID_VALUE,
            "the flags must be CU_USER_OBJECT_NO_DESTRUCTOR_SYNC");
    *object = object_new(sizeof **object, OBJECT_USER, context);
    (*object)->destroy = destroy;
    (*object)->argument = argument;
    (*object)->count = count;
    (*object)->lane = stream_new_id();
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRetain(CUuserObject object, unsigned count)
{
    ENTER();
    PASS(object_check(object, OBJECT_USER));
    object->count += count;
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned count)
{
    ENTER();
    PASS(object_check(object, OBJECT_USER));
    REQUIRE(count <= object->count, INVALID_VALUE, "there are only %u references", object->count);
    release(object, count);
    return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags)
{
    ENTER();
    PASS(object_check(graph, OBJECT_GRAPH));
    PASS(object_check(object, OBJECT_USER));
    REQUIRE(count > 0 && !(flags & ~CU_GRAPH_USER_OBJECT_MOVE), INVALID_VALUE,
            "the count is 0, or the flags are unknown");
    if (!flags)
        object->count += count;
    add_reference(graph, object, count);
    return CUDA_SUCCESS;
}
