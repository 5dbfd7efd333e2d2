#include "pml/team.h"

#include "support/unit.h"

UNIT_TEST(a_roster_keeps_a_table_only_without_a_stride)
{
    const struct {
        int size, peers[4];
        bool strided;
    } cases[] = {{0, {0}, true},          {1, {7}, true},       {4, {1, 3, 5, 7}, true},
                 {4, {9, 6, 3, 0}, true}, {3, {2, 2, 2}, true}, {4, {0, 1, 2, 4}, false},
                 {3, {0, 2, 1}, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct roster *roster = roster_new(cases[i].size, cases[i].peers);
        ck_assert_int_eq(roster->table == NULL, cases[i].strided);
        for (int rank = 0; rank < cases[i].size; rank++)
            ck_assert_int_eq(roster_peer(roster, rank), cases[i].peers[rank]);
        roster_release(roster);
    }
}
