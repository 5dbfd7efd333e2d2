#include "btl/ofi/card.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "support/unit.h"

static union ip_address ip(const char *text)
{
    union ip_address address = {.any.sa_family = strchr(text, ':') ? AF_INET6 : AF_INET};
    void *bits = strchr(text, ':') ? (void *)&address.v6.sin6_addr : &address.v4.sin_addr;
    ck_assert_int_eq(inet_pton(address.any.sa_family, text, bits), 1);
    return address;
}

/* From words such as "tcp=192.0.2.1", each on a /28, and "shm". */
static struct card card_of(const char *stack, const char *rails)
{
    struct card card = {.version = WIRE_VERSION};
    snprintf(card.stack, sizeof card.stack, "%s", stack);
    char word[28];
    for (int used; sscanf(rails, "%27s%n", word, &used) == 1; rails += used) {
        struct card_rail *rail = &card.rails[card.rail_count++];
        char *address = strchr(word, '=');
        if (address) {
            *address++ = '\0';
            *rail = (struct card_rail){.has_ip = true, .prefix_bits = 28, .ip = ip(address)};
            rail->loopback = !strcmp(address, "127.0.0.1");
        }
        snprintf(rail->provider, sizeof rail->provider, "ofi:%s", word);
    }
    return card;
}

/* As "LOCAL>REMOTE ...". */
static const char *routes_of(struct card ours, struct card theirs, bool same_host)
{
    static char text[128];
    struct route routes[BTL_MAX_RAILS];
    int count = card_routes(&ours, &theirs, same_host, routes), used = 0;
    *text = '\0';
    for (int i = 0; i < count; i++)
        used += sprintf(text + used, "%s%d>%d", i ? " " : "", routes[i].local, routes[i].remote);
    return text;
}

#define ASSERT_ROUTES(ours, theirs, expected) \
    ck_assert_str_eq(routes_of(card_of("a", ours), card_of("b", theirs), false), expected)

UNIT_TEST(rails_pair_by_subnet)
{
    ASSERT_ROUTES("tcp=192.0.2.129 tcp=192.0.2.145", "tcp=192.0.2.146 tcp=192.0.2.130", "0>1 1>0");
    ASSERT_ROUTES("tcp=192.0.2.129 tcp=192.0.2.130", "tcp=192.0.2.131 tcp=192.0.2.132", "0>0 1>1");
    ASSERT_ROUTES("other other", "other other other", "0>0 0>2 1>1");
}

UNIT_TEST(each_pair_gets_the_providers_that_both_have)
{
    const char *both = "verbs=192.0.2.129 tcp=192.0.2.129";
    ASSERT_ROUTES(both, "tcp=192.0.2.130 verbs=192.0.2.130", "0>1 1>0");
    ASSERT_ROUTES(both, "tcp=192.0.2.130", "1>0");
    ASSERT_ROUTES("verbs=192.0.2.129", "tcp=192.0.2.130", "");
}

UNIT_TEST(addresses_that_lead_back_to_us_are_left_out)
{
    ASSERT_ROUTES("tcp=192.0.2.145 tcp=192.0.2.129", "tcp=192.0.2.145 tcp=192.0.2.130", "1>1");
    ASSERT_ROUTES("tcp=192.0.2.129", "tcp=127.0.0.1", "");
    ASSERT_ROUTES("shm", "shm", "");
}

UNIT_TEST(ranks_that_share_a_kernel_need_one_route_for_each_provider)
{
    struct card card = card_of("a", "shm tcp=192.0.2.129 tcp=192.0.2.145");
    ck_assert_str_eq(routes_of(card, card, true), "0>0 1>1");
    ck_assert_str_eq(routes_of(card, card, false), "1>1");
}

UNIT_TEST(rails_whose_settings_differ_do_not_pair)
{
    struct card ours = card_of("a", "verbs"), theirs = card_of("b", "verbs");
    theirs.rails[0].buffer_bytes = 2048;
    ck_assert_str_eq(routes_of(ours, theirs, false), "");
}

UNIT_TEST(a_card_of_another_version_is_refused_by_name)
{
    struct card card = card_of("a", "shm"), copy;
    ck_assert_int_eq(card_read(&card, card_bytes(&card), &copy), OK);
    ck_assert_int_ne(card_read(&card, card_bytes(&card) - 1, &copy), OK);
    card.version = 77;
    strcpy(card.release, "9.8.7");
    ck_assert_int_ne(card_read(&card, 30, &copy), OK);
    ck_assert_ptr_nonnull(strstr(status_message(), "Plait 9.8.7 with wire version 77"));
}

UNIT_TEST(interfaces_are_chosen_by_name_pattern_or_subnet)
{
    const union ip_address v4 = ip("192.0.2.129"), v6 = ip("2001:db8::5");
    const char *const admitting[] = {"",           "ib0",          "mlx5_0",         "eth0, ib*",
                                     "^docker*",   "192.0.2.129",  "192.0.2.128/25", "0.0.0.0/0",
                                     "^eth0,eth1", "^192.0.2.0/25"};
    const char *const refusing[] = {"ib", "eth*", "^ib0", "^eth0,mlx*", "192.0.2.0/25", "::/0"};
    for (size_t i = 0; i < COUNT_OF(admitting); i++)
        ck_assert_msg(interface_list_admits(admitting[i], "mlx5_0", "ib0", &v4), "%s",
                      admitting[i]);
    for (size_t i = 0; i < COUNT_OF(refusing); i++)
        ck_assert_msg(!interface_list_admits(refusing[i], "mlx5_0", "ib0", &v4), "%s", refusing[i]);
    ck_assert(interface_list_admits("2001:db8::/32", "eth0", "eth0", &v6));
    ck_assert(!interface_list_admits("0.0.0.0/0", "efa0", NULL, NULL));
}

UNIT_TEST(a_malformed_interface_list_is_refused)
{
    const char *const lists[] = {"eth0,^eth1", "192.0.2.0/33", "192.0.2/24", "192.0.2.0/", "a/b"};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        ck_assert_msg(interface_list_check(lists[i]) == ERR_ARG, "%s", lists[i]);
    ck_assert_int_eq(interface_list_check("^eth0,^eth1,2001:db8::/64"), OK);
}
