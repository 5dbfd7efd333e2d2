/* How ranks fall asleep and wake each other in shared memory, for the model checker spin. sleep.py
 * runs it. A lost wake-up shows as a rank that sleeps for ever: an invalid end state.
 *
 * Covered, in every interleaving, with a store buffer for each rank as on x86: a reader asleep on an
 * empty ring, whether it polls that ring or lets it rest; the writer asleep on a full one; two ranks
 * asleep on each other's seats; and a third rank's call that wakes either for nothing.
 *
 * A waker has no fence between its store and its look at the sleeper's flag, so there are two
 * claims. With `overtaking` off, that look never passes the store, and no wake-up is lost even if no
 * nap ever runs out. With it on, as in the code, a wake-up can be lost, but only by a short nap
 * (200 us), which is taken to outlast the stores that were on their way when it began.
 *
 * Not covered: more ranks, packets or rounds than below; several threads in a rank; joint copies,
 * which wake as a ring does; a full socket; naps that another descriptor ends; the contents of a
 * ring; and processors that reorder more than x86 does. */

#define PACKETS 2
#define RING_SLOTS 1

/* Set from the environment, so that one verifier serves all runs. They never change, so spin
 * may treat them as local. */
local bool in_circle, overtaking;
local byte fault;

#define NO_FENCE_AFTER_FLAG 1
#define NO_FENCE_IN_BELL 2
#define NO_TURN_AFTER_ARMING 3
#define NO_LOOK_AT_SLOT_AFTER_BELL 4
#define NO_LOOK_AT_RESTING_RINGS 5
#define NO_WAKE_AFTER_PACKET 6
#define NO_WAKE_AFTER_FREEING 7
#define NO_WAKE_AFTER_ROUND 8
#define FLAG_BEFORE_DRAINING 9
#define SUMMARY_BEFORE_WORD 10
#define LONG_FIRST_NAP 11
#define LONG_NAP_AFTER_CALL 12
#define NO_NAP_RUNS_OUT 13

/* Shared memory. A bell is two places: a word, and then its summary. */
#define STAMP 0
#define FREED 1
#define POLLED 2
#define RING_BELL 3
#define SLEEPING(rank) (5 + rank)
#define ROUND(rank) (7 + rank)
#define SEAT_BELL(rank) (9 + 2 * rank)
byte memory[13];
byte datagrams[2];

/* No rank loads what it has stored without a fence between, so loads need not look in here. */
#define BUFFERED 4
chan buffer[2] = [BUFFERED] of {byte, byte};
byte overdue[2]; /* of those stores, how many are older than the other rank's nap */

#define WRITER 0
#define READER 1
#define other (1 - me)

proctype drain(byte me)
{
    byte place, value;
end:
    do
    :: d_step {
        buffer[me] ? place, value;
        memory[place] = value;
        overdue[me] = (overdue[me] -> overdue[me] - 1 : 0);
        place = 0; value = 0
    }
    od
}

inline exchange(place, value)
{
    d_step { len(buffer[me]) == 0; seen = memory[place]; memory[place] = value }
}

inline store(place, value, unfenced)
{
    if
    :: d_step { unfenced && len(buffer[me]) < BUFFERED; buffer[me] ! place, value }
    :: d_step { !(unfenced) && len(buffer[me]) == 0; memory[place] = value }
    fi
}

inline raise(place, unfenced) { store(place, 1, unfenced) }

/* The store that a rank may be waiting for. */
inline publish(place, value)
{
    store(place, value, overtaking)
}

/* bell.h */

inline bell_ring(bell)
{
    raise(bell + (fault == SUMMARY_BEFORE_WORD), fault == NO_FENCE_IN_BELL);
    raise(bell + (fault != SUMMARY_BEFORE_WORD), fault == NO_FENCE_IN_BELL)
}

/* bell_rang and bell_answer. `seen` says whether the other rank was in the set. */
inline bell_answer(bell)
{
    if
    :: memory[bell + 1] -> exchange(bell + 1, 0); exchange(bell, 0)
    :: else -> seen = 0
    fi
}

/* segment.c */

inline ring_doorbell(rank)
{
    exchange(SLEEPING(rank), 0);
    if
    :: seen -> d_step { datagrams[rank]++; seen = 0 }
    :: else
    fi
}

inline wake(rank, left_out)
{
    if
    :: !(left_out) && memory[SLEEPING(rank)] -> ring_doorbell(rank)
    :: else
    fi
}

inline drain_doorbell()
{
    if
    :: d_step { datagrams[me]; datagrams[me]--; brief = brief || fault != LONG_NAP_AFTER_CALL }
    :: !datagrams[me]
    fi
}

inline prepare_sleep()
{
    if
    :: fault == FLAG_BEFORE_DRAINING -> raise(SLEEPING(me), false); drain_doorbell()
    :: else -> drain_doorbell(); raise(SLEEPING(me), fault == NO_FENCE_AFTER_FLAG)
    fi
}

/* shm.c */

inline start_polling() { listed = true; buffer[me] ! POLLED, 1 }

inline check_resting()
{
    if
    :: me == READER && !listed && memory[STAMP] > position -> start_polling()
    :: else
    fi
}

/* A sweep may come in any poll, and find the ring quiet. */
inline poll_ring()
{
    bell_answer(RING_BELL);
    if
    :: seen -> start_polling()
    :: else
    fi;
    if
    :: listed -> exchange(POLLED, 0); listed = seen
    :: true
    fi;
    seen = 0;
    if
    :: listed && memory[STAMP] > position ->
        position++;
        busy = true;
        publish(FREED, position);
        wake(WRITER, fault == NO_WAKE_AFTER_FREEING)
    :: else
    fi
}

/* ring_reserve and shm_commit, as peers_push calls them. */
inline push()
{
    if
    :: position < memory[FREED] + RING_SLOTS ->
        position++;
        busy = true;
        publish(STAMP, position);
        if
        :: !memory[POLLED] -> bell_ring(RING_BELL)
        :: else
        fi;
        wake(READER, fault == NO_WAKE_AFTER_PACKET)
    :: else
    fi
}

/* progress.c */

inline new_waiter() { armed = false; brief = fault != LONG_FIRST_NAP; busy = false }

/* Any nap may run out, but only a short one can be counted on to. */
inline fall_asleep()
{
    atomic { armed = false; overdue[other] = (brief -> len(buffer[other]) : 0) }
    if
    :: true -> datagrams[me] || !overdue[other]
    :: !(brief && overtaking) || fault == NO_NAP_RUNS_OUT -> datagrams[me]
    fi;
    atomic { brief = false; overdue[other] = 0 }
}

inline progress_wait()
{
    if
    :: in_circle || (armed && fault == NO_TURN_AFTER_ARMING)
    :: else -> if :: me == READER -> poll_ring() :: else -> push() fi
    fi;
    if
    :: busy -> new_waiter()
    :: !busy && armed -> fall_asleep()
    :: !busy && !armed /* it spins or yields */
    :: !busy && !armed ->
        armed = true;
        prepare_sleep();
        if
        :: fault != NO_LOOK_AT_RESTING_RINGS -> check_resting()
        :: else
        fi
    fi
}

/* circle.h and circle.c */

inline circle_publish()
{
    position++;
    publish(ROUND(me), position);
    bell_answer(SEAT_BELL(me));
    if
    :: seen && fault != NO_WAKE_AFTER_ROUND -> ring_doorbell(other)
    :: else -> seen = 0
    fi
}

inline circle_await(round)
{
    new_waiter();
    do
    :: memory[ROUND(other)] >= round && !(armed && fault == NO_LOOK_AT_SLOT_AFTER_BELL) -> break
    :: else ->
        progress_wait();
        if
        :: armed -> bell_ring(SEAT_BELL(other))
        :: else
        fi
    od
}

proctype rank(byte me)
{
    byte position, seen;
    bool listed, armed, brief, busy;
    if
    :: !in_circle ->
        new_waiter();
        do
        :: position < PACKETS -> progress_wait()
        :: else -> break
        od
    /* One waits a round at a time. The other waits for two at once, as circle_catch_up does. */
    :: in_circle && me == 0 -> circle_publish(); circle_await(2); circle_publish()
    :: in_circle && me == 1 -> circle_publish(); circle_await(1); circle_publish(); circle_await(2)
    fi
}

/* segment_wake by a rank that has freed space, say, for which the sleeper has no use. */
proctype stranger()
{
    bit whom;
    if
    :: whom = 0
    :: whom = 1
    fi;
    if
    :: d_step { memory[SLEEPING(whom)]; memory[SLEEPING(whom)] = 0 }; datagrams[whom]++
    :: true
    fi
}

init
{
    atomic {
        c_code {
            now.in_circle = atoi(getenv("IN_CIRCLE"));
            now.overtaking = atoi(getenv("OVERTAKING"));
            now.fault = atoi(getenv("FAULT"));
        };
        run drain(0); run drain(1); run rank(0); run rank(1); run stranger()
    }
}
