#include "record/desk.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/memory.h"

enum { PATIENCE_MILLISECONDS = 1000, LONGEST_ANSWER = 1024 * MiB };

enum status desk_open(int *desk, struct socket_name *name)
{
    TRY(socket_open(SOCK_STREAM | SOCK_NONBLOCK, desk, name));
    return listen(*desk, SOMAXCONN) ? fail(ERR_OTHER, "cannot listen on a Unix socket: %m") : OK;
}

int desk_accept(int desk, bool *stamps)
{
    struct pollfd question = {.fd = accept4(desk, NULL, NULL, SOCK_CLOEXEC), .events = POLLIN};
    char byte;
    if (question.fd < 0)
        return -1;
    if (!socket_peer_is_our_user(question.fd) || poll(&question, 1, PATIENCE_MILLISECONDS) <= 0 ||
        read(question.fd, &byte, 1) != 1) {
        close(question.fd);
        return -1;
    }
    *stamps = byte;
    return question.fd;
}

void desk_answer(int connection, const void *packed, size_t bytes)
{
    struct pollfd room = {.fd = connection, .events = POLLOUT};
    for (size_t done = 0; done < bytes && poll(&room, 1, PATIENCE_MILLISECONDS) > 0;) {
        ssize_t sent = send(connection, (const char *)packed + done, bytes - done,
                            MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0 && errno != EAGAIN)
            break;
        done += MAX(sent, 0);
    }
    close(connection);
}

bool answer_read(struct answer *answer, int connection)
{
    if (answer->length == answer->room) {
        if (answer->room >= LONGEST_ANSWER)
            return false;
        answer->room = MAX(2 * answer->room, 16 * KiB);
        answer->bytes = memory_resize(answer->bytes, 1, answer->room);
    }
    ssize_t got = read(connection, answer->bytes + answer->length, answer->room - answer->length);
    answer->length += MAX(got, 0);
    return got > 0 || (got < 0 && errno == EAGAIN);
}

void answer_await(struct answer *answer, int connection, int64_t deadline)
{
    struct pollfd news = {.fd = connection, .events = POLLIN};
    for (int64_t left; (left = deadline - clock_now()) > 0;)
        if (poll(&news, 1, (int)(left / MILLISECOND) + 1) > 0 && !answer_read(answer, connection))
            return;
}

static void ask(struct census *census, bool stamps)
{
    struct sockaddr_un address;
    socklen_t length = socket_address(&census->desk, &address);
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connection < 0)
        return;
    struct answer answer = {0};
    if (connect(connection, (struct sockaddr *)&address, length) == 0 &&
        socket_peer_is_our_user(connection) && send(connection, &stamps, 1, MSG_NOSIGNAL) == 1)
        answer_await(&answer, connection, clock_now() + ROLL_CALL_TIME + ROLL_CALL_TIME / 2);
    views_unpack(answer.bytes, answer.length, census_add, census);
    free(answer.bytes);
    close(connection);
}

void census_take(struct census *census, bool stamps)
{
    census_scan(census, stamps);
    if (census->count < census->size && census->has_desk)
        ask(census, stamps);
}
