/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* From an address to a file and an offset, which is what rules are keyed by. */
#pragma once

#include "bpf/state.h"

#define VDSO_FILE_KEY 64 /* plus one for the 32-bit image */

/* Differs between files, and between a file's contents before and after a write. */
INLINE __u64 file_key_of(struct inode *inode)
{
	__u64 key = mix(mix(inode->i_ino, inode->i_sb->s_dev), inode->i_generation);
	struct inode___private_ctime *newer = (void *)inode;
	struct inode___public_ctime *older = (void *)inode;

	if (bpf_core_field_exists(inode->i_ctime_sec))
		key = mix(mix(key, inode->i_ctime_sec), inode->i_ctime_nsec);
	else if (bpf_core_field_exists(newer->__i_ctime))
		key = mix(mix(key, newer->__i_ctime.tv_sec), newer->__i_ctime.tv_nsec);
	else
		key = mix(mix(key, older->i_ctime.tv_sec), older->i_ctime.tv_nsec);
	return mix(key, inode->i_size) | ID_IS_HASH;
}

static long read_range(struct task_struct *task, struct vm_area_struct *vma, void *context)
{
	struct walk *walk = *(struct walk **)context;
	struct range *range = &walk->range;
	__u64 start_code = task->mm->start_code;
	__u64 end_code = task->mm->end_code;

	if (!(vma->vm_flags & VM_EXEC))
		return 0;
	range->start = vma->vm_start;
	range->size = vma->vm_end - range->start;
	range->file_offset = 0;
	range->file_key = 0;
	if (vma->vm_file) {
		range->file_offset = vma->vm_pgoff << settings.page_shift;
		range->file_key = file_key_of(vma->vm_file->f_inode);
	} else if (range->start == (__u64)BPF_CORE_READ(task, mm, context.vdso)) {
		range->file_key = VDSO_FILE_KEY + walk->is_32_bit;
	} else if (range->start < end_code && vma->vm_end > start_code) {
		/* It may be a copy of the program's code, on huge pages. The recorder will know. */
		range->file_offset = range->start - start_code;
		range->file_key = file_key_of(task->mm->exe_file->f_inode) >> 2 | KEY_OF_COPY;
	}
	return 0;
}

INLINE bool range_has(const struct range *range, __u64 address)
{
	return address - range->start < range->size;
}

/*
 * Sets s->walk.range to the code at an address. False if there is none, or if the kernel cannot
 * say just now because the address space is locked.
 */
GLOBAL int find_range(struct scratch *s, __u64 address)
{
	if (!s)
		return false;

	struct walk *walk = &s->walk;
	struct space *space = &s->spaces[walk->space_id % SPACES];

	if (space->id != walk->space_id) {
		space->id = walk->space_id;
		space->added = 0;
	}
	for (__u32 i = 0; i < RANGES && i < space->added; i++) {
		if (range_has(&space->ranges[i], address)) {
			walk->range = space->ranges[i];
			return true;
		}
	}
	walk->range.size = 0;
	bpf_find_vma(bpf_get_current_task_btf(), address, read_range, &walk, 0);
	if (!walk->range.size)
		return false;
	space->ranges[space->added++ % RANGES] = walk->range;
	return true;
}
