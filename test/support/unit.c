#include "support/unit.h"

#include "base/param.h"

static Suite *suite;

void unit_register(const TTest *test)
{
    if (!suite)
        suite = suite_create("unit");
    TCase *one = tcase_create(test->name);
    tcase_set_timeout(one, 0); /* test/run.py keeps the time */
    tcase_add_test(one, test);
    suite_add_tcase(suite, one);
}

int main(void)
{
    if (params_load() != OK)
        die("%s", status_message());
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? 0 : 1;
}
