/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Gives the file behind a descriptor an id, and sends its name if the recorder lacks it.
 *
 * The id is a hash of all that the name depends on, so a name crosses the ring only when it is new
 * or has changed. Most calls need nothing more, and their cost is the cache lines that they touch.
 * The table of descriptors, the file, its inode and its socket are about to be touched by the call
 * itself. Beyond those, a socket costs one line of `shared.sent`. A path costs that, the task's
 * root, and one line for each of its components and mounts.
 */
#pragma once

#include "bpf/rings.h"
#include "bpf/sockets.h"

#define MAX_PATH_STEPS 512
#define NAME_BYTES 256

struct loop_context {
	struct scratch *s;
};

INLINE struct mount *mount_of(struct vfsmount *vfsmount)
{
	struct mount *mount = NULL;

	return (void *)vfsmount - bpf_core_field_offset(mount->mnt);
}

INLINE bool is_deleted(struct dentry *dentry)
{
	return !BPF_CORE_READ(dentry, d_hash.pprev) && BPF_CORE_READ(dentry, d_parent) != dentry;
}

INLINE void begin_climb(struct scratch *s, struct path *path)
{
	struct fs_struct *fs = (void *)s->fs;

	s->climb.root_dentry = (__u64)BPF_CORE_READ(fs, root.dentry);
	s->climb.root_mount = (__u64)mount_of(BPF_CORE_READ(fs, root.mnt));
	s->climb.dentry = (__u64)BPF_CORE_READ(path, dentry);
	s->climb.mount = (__u64)mount_of(BPF_CORE_READ(path, mnt));
	s->climb.flags = FILE_CUT;
}

INLINE bool copy_component(struct scratch *s, struct dentry *dentry)
{
	struct file_record *record = (void *)s->window;

	if (record->name_bytes >= TEXT_BYTES)
		return false;

	long bytes = bpf_probe_read_kernel_str(record->name +
						       bounded(record->name_bytes, TEXT_BYTES - 1),
					       NAME_BYTES, BPF_CORE_READ(dentry, d_name.name));

	if (bytes <= 0)
		return false;
	record->name_bytes += bytes;
	return true;
}

/* One step from a file towards the task's root. bpf_d_path() is not allowed in our programs. */
INLINE long climb_once(struct scratch *s, bool copies_name)
{
	struct climb *climb = &s->climb;
	struct mount *mount = (void *)climb->mount;
	struct dentry *dentry = (void *)climb->dentry;

	if (climb->dentry == climb->root_dentry && climb->mount == climb->root_mount) {
		climb->flags = 0;
		return STOP;
	}
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		climb->mount = (__u64)BPF_CORE_READ(mount, mnt_parent);
		climb->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
		if (climb->mount != (__u64)mount)
			return GO_ON;
		climb->flags = 0;
		return STOP;
	}
	if (!copies_name)
		climb->hash = mix(climb->hash, BPF_CORE_READ(dentry, d_name.hash_len));
	else if (!copy_component(s, dentry))
		return STOP;
	climb->dentry = (__u64)BPF_CORE_READ(dentry, d_parent);
	if (climb->dentry != (__u64)dentry)
		return GO_ON;
	climb->flags = FILE_UNROOTED;
	return STOP;
}

static long hash_next_component(__u32 index, struct loop_context *context)
{
	return climb_once(context->s, false);
}

static long copy_next_component(__u32 index, struct loop_context *context)
{
	return climb_once(context->s, true);
}

/* `flags` are those of enum file_flags that the path alone does not tell. */
GLOBAL int send_file(struct scratch *s, __u64 id, __u64 path_address, __u64 sock, __u32 flags)
{
	if (!s)
		return false;

	struct file_record *record = (void *)s->window;
	struct dentry *dentry = BPF_CORE_READ((struct path *)path_address, dentry);
	struct inode *inode = BPF_CORE_READ(dentry, d_inode);
	struct loop_context context = { s };

	__builtin_memset(record, 0, sizeof(*record));
	record->id = id;
	record->inode = BPF_CORE_READ(inode, i_ino);
	record->magic = BPF_CORE_READ(inode, i_sb, s_magic);
	if (sock) {
		describe_socket(record, (struct sock *)sock, dentry);
	} else {
		begin_climb(s, (struct path *)path_address);
		bpf_loop(MAX_PATH_STEPS, copy_next_component, &context, 0);
		record->flags = flags | s->climb.flags | (is_deleted(dentry) ? FILE_DELETED : 0);
	}
	set_header(&record->header, s, RECORD_FILE, bpf_ktime_get_ns());
	if (!send(s, &record->header,
		  sizeof(*record) + bounded(record->name_bytes, 2 * TEXT_BYTES - 1), false))
		return false;
	mark_sent(id);
	return true;
}

INLINE __u64 hash_path(struct scratch *s, __u64 path, __u64 hash)
{
	struct loop_context context = { s };

	begin_climb(s, (struct path *)path);
	s->climb.hash = mix(hash, s->climb.dentry + is_deleted((struct dentry *)s->climb.dentry));
	bpf_loop(MAX_PATH_STEPS, hash_next_component, &context, 0);
	return s->climb.hash;
}

/*
 * The id of a `struct file`, or of the working directory for 0. The id is 0 if the name could not
 * be sent. Call open_file_table() first: paths start at that task's root.
 */
GLOBAL __u64 file_id(struct scratch *s, __u64 file_address)
{
	if (!s)
		return 0;

	struct fs_struct *fs = NULL;
	__u64 path = s->fs + bpf_core_field_offset(fs->pwd);
	struct sock *sock = NULL;
	__u64 hash = 0;
	__u32 flags = 0;

	if (file_address) {
		struct file *file = (struct file *)file_address;
		struct inode *inode = BPF_CORE_READ(file, f_inode);
		__u32 type = BPF_CORE_READ(inode, i_mode) & S_IFMT;

		path = file_address + bpf_core_field_offset(file->f_path);
		/* An eventfd and a timerfd share their inode, and may differ only in `f_op`. */
		hash = mix(mix((__u64)inode, BPF_CORE_READ(inode, i_ino)),
			   (__u64)BPF_CORE_READ(file, f_op));
		if (type == S_IFSOCK) {
			/* It is NULL for a socket's name that was opened with O_PATH. */
			struct socket *socket = BPF_CORE_READ(file, private_data);

			sock = BPF_CORE_READ(socket, sk);
		} else if (type == S_IFIFO) {
			flags = BPF_CORE_READ(file, f_mode) & FMODE_WRITE ? FILE_WRITE_END
									  : FILE_READ_END;
		}
	}

	__u64 id = (sock ? mix(hash, socket_state(sock)) : hash_path(s, path, mix(hash, flags))) |
		   ID_IS_HASH;

	return was_sent(id) || send_file(s, id, path, (__u64)sock, flags) ? id : 0;
}

/* Turns a pointer that the verifier tracks into a number, at the price of a store and a load. */
INLINE __u64 untracked(struct scratch *s, const void *pointer)
{
	*(const void *volatile *)&s->untracked = pointer;
	return *(volatile __u64 *)&s->untracked;
}

INLINE void open_file_table(struct scratch *s, struct task_struct *task, struct file_table *table)
{
	struct fdtable *fdtable = task->files->fdt;

	table->files = untracked(s, fdtable->fd);
	table->count = fdtable->max_fds;
	s->fs = untracked(s, task->fs);
}

/* 0 for a descriptor that is not open. */
INLINE __u64 fd_id(struct scratch *s, const struct file_table *table, __u32 fd)
{
	__u64 file = 0;

	if (fd < table->count)
		read_kernel(&file, sizeof(file), (void *)(table->files + 8ULL * fd));
	return file ? file_id(s, file) : 0;
}

INLINE __u64 working_directory_id(struct scratch *s)
{
	return file_id(s, 0);
}
