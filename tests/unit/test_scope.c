#include "unit.h"

#include <stdio.h>
#include <unistd.h>

#include "base/numbers.h"
#include "scope/layout.h"
#include "scope/scope.h"
#include "scope/user.h"

#define ID "f427acce0123456789abcdef0123456789abcdef0123456789abcdef01234567"
#define UID "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
#define SLICE_UID "0f1e2d3c_4b5a_6978_8796_a5b4c3d2e1f0"

static void container_cgroups_are_recognised(void **state)
{
	static const char *const cases[][2] = {
		{ "/docker/" ID, "docker" },
		{ "/system.slice/docker-" ID ".scope", "docker" },
		{ "/libpod_parent/libpod-" ID, "podman" },
		{ "/machine.slice/libpod-" ID ".scope", "podman" },
		{ "/kubepods/burstable/pod" UID "/" ID, "containerd" },
		{ "/kubepods.slice/cri-containerd-" ID ".scope", "containerd" },
		{ "/system.slice/kubepods-pod" SLICE_UID ".slice:cri-containerd:" ID,
		  "containerd" },
		{ "/kubepods/pod" UID "/crio-" ID, "cri-o" },
		{ "/batch/" ID, "container" },
		{ "/machine.slice/libpod-conmon-" ID ".scope", NULL },
		{ "/kubepods/pod" UID "/crio-conmon-" ID, NULL },
		{ "/machine.slice/libpod-" ID ".scope/container", NULL },
		{ "/system.slice/var-lib-docker-containers-" ID "-shm.mount", NULL },
		{ "/docker/" ID "0", NULL },
		{ "/docker", NULL },
		{ "", NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct container_id id;
		enum runtime runtime;

		assert_int_equal(layout_container(cases[i][0], &runtime, &id), !!cases[i][1]);
		if (!cases[i][1])
			continue;
		assert_string_equal(runtime_name(runtime), cases[i][1]);
		assert_string_equal(id.text, ID);
	}
}

static void pod_cgroups_are_recognised(void **state)
{
	struct pod_uid uid;

	assert_true(layout_pod("/kubepods/besteffort/pod" UID, &uid));
	assert_string_equal(uid.text, UID);
	assert_true(layout_pod("/kubepods.slice/kubepods-burstable-pod" SLICE_UID ".slice", &uid));
	assert_string_equal(uid.text, UID);
	assert_true(layout_pod("/kubepods/pod0123456789abcdef0123456789abcdef", &uid));
	assert_false(layout_pod("/kubepods/pod" UID "/" ID, &uid));
	assert_false(layout_pod("/system.slice/podman.service", &uid));
}

static void log_names_are_split(void **state)
{
	struct container_id id;
	char name[NAME_BYTES];
	struct pod_uid uid;

	assert_true(layout_container_log("web-7d9_my-shop_side-car-" ID ".log", name, &id));
	assert_string_equal(name, "my-shop/web-7d9/side-car");
	assert_string_equal(id.text, ID);
	assert_true(layout_name_matches(name, "side-car"));
	assert_true(layout_name_matches(name, "web-7d9/side-car"));
	assert_false(layout_name_matches(name, "car"));
	assert_false(layout_container_log("web_shop-" ID ".log", name, &id));
	assert_true(layout_pod_log("my-shop_web-7d9_" UID, name, &uid));
	assert_string_equal(name, "my-shop/web-7d9");
	assert_string_equal(uid.text, UID);
}

static void units_are_services_by_default(void **state)
{
	assert_true(layout_is_unit("/system.slice/redis.service", "redis"));
	assert_true(layout_is_unit("/system.slice/redis.service", "redis.service"));
	assert_true(layout_is_unit("/system.slice/php8.2-fpm.service", "php8.2-fpm"));
	assert_true(layout_is_unit("/system.slice/_cpu.service", "cpu"));
	assert_true(layout_is_unit("/user.slice", "user.slice"));
	assert_false(layout_is_unit("/user.slice", "user"));
	assert_false(layout_is_unit("/system.slice/redis-server.service", "redis"));
}

static void lists_of_processes_are_read_as_tools_print_them(void **state)
{
	struct cb_error err;
	struct scope scope;
	char list[64];
	struct scope_request request = { .kind = SCOPE_PROCESSES, .value = list };

	snprintf(list, sizeof(list), "%d, %d\r\n%d,", getppid(), getppid(), getppid());
	assert_int_equal(scope_resolve(&request, &scope, &err), 0);
	assert_int_equal(scope.threads.count, 1);
	assert_int_equal(scope.threads.items[0].pid, getppid());
	assert_int_equal(scope.threads.items[0].tid, 0);
	scope_deinit(&scope);

	snprintf(list, sizeof(list), "%d", getpid());
	assert_int_equal(scope_resolve(&request, &scope, &err), -EINVAL);
	assert_non_null(strstr(err.message, "callboard itself"));
	request.value = "redis";
	assert_int_equal(scope_resolve(&request, &scope, &err), -EINVAL);
	assert_string_equal(err.message, "\"redis\" is not a process id");
	request.value = "4294967297";
	assert_int_equal(scope_resolve(&request, &scope, &err), -ESRCH);
	request.value = " ";
	assert_int_equal(scope_resolve(&request, &scope, &err), -EINVAL);
}

static void users_are_names_or_numbers(void **state)
{
	struct cb_error err;
	struct user user;

	assert_int_equal(user_resolve("0", &user, &err), 0);
	assert_string_equal(user.name, "root");
	assert_string_equal(user.home, "/root");
	user_deinit(&user);

	assert_int_equal(user_resolve("root:54321", &user, &err), 0);
	assert_true(user.uid == 0 && user.gid == 54321 && user.groups.count == 1);
	user_deinit(&user);

	assert_int_equal(user_resolve("54321:root", &user, &err), 0);
	assert_true(user.uid == 54321 && user.gid == 0);
	assert_string_equal(user.home, "/");
	user_deinit(&user);

	/* The kernel reads this id as "stay root". */
	assert_int_equal(user_resolve("4294967295", &user, &err), -ENOENT);
	assert_int_equal(user_resolve("0:4294967295", &user, &err), -ENOENT);
	assert_int_equal(user_resolve("", &user, &err), -ENOENT);
	assert_int_equal(user_resolve("root:no such group", &user, &err), -ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(container_cgroups_are_recognised),
		cmocka_unit_test(pod_cgroups_are_recognised),
		cmocka_unit_test(log_names_are_split),
		cmocka_unit_test(units_are_services_by_default),
		cmocka_unit_test(lists_of_processes_are_read_as_tools_print_them),
		cmocka_unit_test(users_are_names_or_numbers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
