/* Programs that do nothing, on the hooks that every syscall passes. */

__attribute__((section("tp_btf/sys_enter"), used)) int empty_enter(void *context)
{
	return 0;
}

__attribute__((section("tp_btf/sys_exit"), used)) int empty_exit(void *context)
{
	return 0;
}

__attribute__((section("license"), used)) char LICENSE[] = "Dual MIT/GPL";
