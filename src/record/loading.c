/*
 * For a function that the kernel lacks, libbpf goes on to search the modules' BTF. That
 * needs CAP_SYS_ADMIN, and before libbpf 1.3 the refusal fails the whole load. We use nothing of
 * modules, and libbpf has no option to leave them out. So after a refusal we load on a thread of
 * our own, on which a seccomp filter answers that there are no modules.
 */
#include "record/loading.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/numbers.h"
#include "base/thread.h"

struct load {
	struct bpf_object_skeleton *skeleton;
	int result;
};

static void *load_filtered(void *context)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_bpf, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, BPF_BTF_GET_NEXT_ID, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOENT),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct load *load = context;

	/* Both hold for this thread alone. If they fail, the load may still succeed. */
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ ARRAY_SIZE(code), code });
	load->result = bpf_object__load_skeleton(load->skeleton);
	return NULL;
}

int load_without_modules(struct bpf_object_skeleton *skeleton, struct cb_error *err)
{
	struct load load = { skeleton };
	pthread_t thread;
	uint32_t id;

	if (bpf_btf_get_next_id(0, &id) != -EPERM)
		return bpf_object__load_skeleton(skeleton);
	TRY(thread_start(&thread, load_filtered, &load, err));
	pthread_join(thread, NULL);
	return load.result;
}
