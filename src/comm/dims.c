#include "comm/dims.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* An int has at most 30 prime factors, so dimensions past the 31st change nothing: they are 1. No
 * int has more divisors than 2,095,133,040. */
enum { MAX_FACTORS = 31, MAX_DIVISORS = 1600 };

struct search {
    int divisors[MAX_DIVISORS], divisor_count; /* ascending */
    int factors;                               /* how many are wanted */
    int trial[MAX_FACTORS], best[MAX_FACTORS];
    int best_spread;
};

static void list_divisors(struct search *search, int number)
{
    int count = 0;
    for (int divisor = 1; divisor <= number / divisor; divisor++)
        if (number % divisor == 0)
            search->divisors[count++] = divisor;
    for (int i = count - 1; i >= 0; i--)
        if (number / search->divisors[i] != search->divisors[i])
            search->divisors[count++] = number / search->divisors[i];
    search->divisor_count = count;
}

/* The power, or some number above INT_MAX if it is larger. */
static int64_t power(int64_t base, int exponent)
{
    int64_t result = 1;
    while (exponent-- > 0 && result <= INT_MAX)
        result *= base;
    return result;
}

static bool trial_is_better(const struct search *search)
{
    int place = search->factors - 1;
    int spread = search->trial[0] - search->trial[place];
    if (spread != search->best_spread)
        return spread < search->best_spread;
    while (place > 0 && search->trial[place] == search->best[place])
        place--;
    return search->trial[place] > search->best[place];
}

/* Tries the ways to write `rest` as factors from `place` on that never rise. */
static void search_from(struct search *search, int place, int rest)
{
    int later = search->factors - place - 1;
    int ceiling = place ? MIN(rest, search->trial[place - 1]) : rest;
    if (later == 0) {
        search->trial[place] = rest;
        if (rest <= ceiling && trial_is_better(search)) {
            search->best_spread = search->trial[0] - rest;
            memcpy(search->best, search->trial, sizeof search->best);
        }
        return;
    }
    for (int i = 0; i < search->divisor_count && search->divisors[i] <= ceiling; i++) {
        int factor = search->divisors[i];
        if (rest % factor != 0 || power(factor, later) < rest / factor)
            continue;
        search->trial[place] = factor;
        /* To match the best so far, each later factor must be at least this. */
        int floor = MAX(1, search->trial[0] - search->best_spread);
        if (power(floor, later) > rest / factor)
            return;
        search_from(search, place + 1, rest / factor);
    }
}

enum status dims_balance(int nodes, int count, int *dims)
{
    int rest = nodes, open = 0;
    for (int i = 0; i < count; i++) {
        if (dims[i] < 0)
            return fail(ERR_DIMS, "dims[%d] is %d, and must not be negative", i, dims[i]);
        if (dims[i] == 0)
            open++;
        else if (rest % dims[i] == 0)
            rest /= dims[i];
        else
            return fail(ERR_DIMS, "%d nodes are no multiple of the given dimensions", nodes);
    }
    if (open == 0 && rest != 1)
        return fail(ERR_DIMS, "the given dimensions hold %d nodes, not %d, and none is left open",
                    nodes / rest, nodes);
    if (open == 0)
        return OK;

    struct search search = {.factors = MIN(open, MAX_FACTORS), .best_spread = INT_MAX};
    list_divisors(&search, rest);
    search_from(&search, 0, rest);
    for (int i = 0, place = 0; i < count; i++)
        if (dims[i] == 0)
            dims[i] = place < MAX_FACTORS ? search.best[place++] : 1;
    return OK;
}
