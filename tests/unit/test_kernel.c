#include "base/numbers.h"
#include "record/kernel.h"
#include "unit.h"

static void test_kernels_that_can_lock_up(void **state)
{
	static const struct {
		const char *release, *build, *signature, *upstream;
		bool locks_up;
	} kernels[] = {
		{ "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", "",
		  "6.1.27", true },
		{ "6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-2 (2023-07-27)", "",
		  "6.1.38" },
		{ "6.1.0-0.deb11.21-amd64", "#1 SMP Debian 6.1.90-1~bpo11+1 (2024-05-06)", "",
		  "6.1.90" },
		{ "6.1.0-1036-oem", "#36-Ubuntu SMP", "Ubuntu 6.1.0-1036.36-oem 6.1.72", "6.1.72" },
		{ "6.2.0-26-generic", "#26~22.04.1-Ubuntu SMP",
		  "Ubuntu 6.2.0-26.26~22.04.1-generic 6.2.13", "6.2.13", true },
		{ "6.1.25-37.47.amzn2023.x86_64", "#1 SMP", "", "6.1.25", true },
		{ "6.1.4", "#1", "", "6.1.4", true },
		{ "6.1.35", "#1", "", "6.1.35", true },
		{ "6.1.36", "#1", "", "6.1.36" },
		{ "6.1.100+", "#1", "", "6.1.100" },
		{ "6.3.9-arch1-1", "#1", "", "6.3.9", true },
		{ "6.3.10-200.fc38.x86_64", "#1", "", "6.3.10" },
		{ "6.12.0", "#1", "", "6.12.0" },
		{ "6.20.1", "#1", "", "6.20.1" },
		{ "5.14.0-427.el9.x86_64", "#1", "", "5.14.0" },
		{ "5.19.17", "#1", "", "5.19.17", true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		struct kernel_version version = kernel_upstream_version(
			kernels[i].release, kernels[i].build, kernels[i].signature);

		assert_string_equal(version.text, kernels[i].upstream);
		assert_int_equal(kernel_version_has_usercopy_deadlock(&version),
				 kernels[i].locks_up);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_kernels_that_can_lock_up) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
