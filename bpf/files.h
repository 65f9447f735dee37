/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Gives the file behind a descriptor an id, and sends its name if the recorder lacks it. */
#pragma once

#include "bpf/rings.h"

#define MAX_PATH_STEPS 512
#define NAME_BYTES 256
#define UNIX_PATH_BYTES 108

struct climb {
	struct scratch *s;
	struct mount *mount;
	struct dentry *dentry;
};

INLINE struct mount *mount_of(struct vfsmount *vfsmount)
{
	struct mount *mount = NULL;

	return (void *)vfsmount - bpf_core_field_offset(mount->mnt);
}

/* One step from a file towards the task's root. bpf_d_path() is not allowed in our programs. */
static long climb_once(__u32 index, struct climb *climb)
{
	struct scratch *s = climb->s;
	struct file_record *record = (void *)s->window;
	struct mount *mount = climb->mount;
	struct dentry *dentry = climb->dentry;

	if ((__u64)dentry == s->root_dentry && (__u64)mount == s->root_mount)
		goto arrived;
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		climb->mount = BPF_CORE_READ(mount, mnt_parent);
		climb->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		if (climb->mount == mount)
			goto arrived;
		return 0;
	}
	if (record->name_bytes >= TEXT_BYTES)
		return 1;

	long bytes = bpf_probe_read_kernel_str(record->name +
						       bounded(record->name_bytes, TEXT_BYTES - 1),
					       NAME_BYTES, BPF_CORE_READ(dentry, d_name.name));

	if (bytes <= 0)
		return 1;
	record->name_bytes += bytes;
	climb->dentry = BPF_CORE_READ(dentry, d_parent);
	if (climb->dentry != dentry)
		return 0;
	record->flags |= FILE_UNROOTED;
arrived:
	record->flags &= ~FILE_CUT;
	return 1;
}

INLINE struct unix_address *unix_address_of(struct sock *sock)
{
	struct unix_sock *own = (void *)sock;
	struct unix_sock *peer = (void *)BPF_CORE_READ(own, peer);
	struct unix_address *address = BPF_CORE_READ(own, addr);

	return address || !peer ? address : BPF_CORE_READ(peer, addr);
}

INLINE void describe_socket(struct file_record *record, struct sock *sock)
{
	struct socket_ends *ends = &record->socket;
	struct sock_common *common = (void *)sock;

	ends->family = BPF_CORE_READ(common, skc_family);
	ends->protocol = BPF_CORE_READ(sock, sk_protocol);
	ends->local_port = BPF_CORE_READ(common, skc_num);
	ends->peer_port = __builtin_bswap16(BPF_CORE_READ(common, skc_dport));
	if (ends->family == AF_INET) {
		bpf_core_read(ends->local, 4, &common->skc_rcv_saddr);
		bpf_core_read(ends->peer, 4, &common->skc_daddr);
	} else if (ends->family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
		bpf_core_read(ends->local, 16, &common->skc_v6_rcv_saddr);
		bpf_core_read(ends->peer, 16, &common->skc_v6_daddr);
	} else if (ends->family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
		struct unix_address *address = unix_address_of(sock);
		__u64 bytes = bounded(BPF_CORE_READ(address, len) - sizeof(__u16), 0xffff);
		void *path = (void *)address + bpf_core_field_offset(address->name) + sizeof(__u16);

		if (bytes > UNIX_PATH_BYTES + 1)
			return;
		if (!bpf_probe_read_kernel(record->name, bytes, path))
			record->name_bytes = bytes;
	}
}

GLOBAL int send_file(struct scratch *s, __u64 id, __u64 vfsmount, __u64 dentry_address, __u64 sock)
{
	if (!s)
		return false;

	struct file_record *record = (void *)s->window;
	struct dentry *dentry = (struct dentry *)dentry_address;
	struct inode *inode = BPF_CORE_READ(dentry, d_inode);

	record->id = id;
	record->inode = BPF_CORE_READ(inode, i_ino);
	record->magic = BPF_CORE_READ(inode, i_sb, s_magic);
	record->name_bytes = 0;
	record->flags = 0;
	record->socket.family = 0;
	if (sock) {
		describe_socket(record, (struct sock *)sock);
	} else {
		struct climb climb = { s, mount_of((struct vfsmount *)vfsmount), dentry };

		record->flags = FILE_CUT;
		if (!BPF_CORE_READ(dentry, d_hash.pprev) &&
		    BPF_CORE_READ(dentry, d_parent) != dentry)
			record->flags |= FILE_DELETED;
		bpf_loop(MAX_PATH_STEPS, climb_once, &climb, 0);
	}
	set_header(&record->header, s, RECORD_FILE, bpf_ktime_get_ns());
	if (!send(s, &record->header,
		  sizeof(*record) + bounded(record->name_bytes, 2 * TEXT_BYTES - 1), false))
		return false;
	mark_sent(id);
	return true;
}

/*
 * The id of what a `struct path` leads to; 0 if its name could not be sent. The id changes when
 * the file is renamed or deleted, or the socket is bound or connected. It does not when a folder
 * above is renamed, so a file that has just been opened is always sent.
 */
GLOBAL __u64 path_id(struct scratch *s, __u64 path_address, __u64 file_address, int is_new)
{
	if (!s)
		return 0;

	struct path *path = (struct path *)path_address;
	struct dentry *dentry = BPF_CORE_READ(path, dentry);
	__u64 vfsmount = (__u64)BPF_CORE_READ(path, mnt);
	struct inode *inode = BPF_CORE_READ(dentry, d_inode);
	struct file *file = (struct file *)file_address;
	struct sock *sock = NULL;
	__u64 id =
		mix(mix(mix(vfsmount, (__u64)dentry), s->root_dentry), BPF_CORE_READ(inode, i_ino));

	if (BPF_CORE_READ(inode, i_sb, s_magic) == SOCKFS_MAGIC) {
		struct socket *socket = BPF_CORE_READ(file, private_data);

		sock = BPF_CORE_READ(socket, sk);
		if (bpf_core_type_exists(struct unix_sock) &&
		    BPF_CORE_READ(sock, __sk_common.skc_family) == AF_UNIX)
			id = mix(id, (__u64)unix_address_of(sock));
		else
			id = mix(id, (__u64)BPF_CORE_READ(sock, __sk_common.skc_portpair) << 32 |
					     BPF_CORE_READ(sock, __sk_common.skc_daddr));
	} else {
		id = mix(mix(id, BPF_CORE_READ(dentry, d_name.hash_len)),
			 !BPF_CORE_READ(dentry, d_hash.pprev));
	}
	id |= ID_IS_HASH;
	if (!is_new && was_sent(id))
		return id;
	return send_file(s, id, vfsmount, (__u64)dentry, (__u64)sock) ? id : 0;
}

/* Pointers into the kernel as plain numbers, which a global function can take. */
struct file_table {
	__u64 files; /* the array of open files */
	__u64 count;
	__u64 cwd; /* a struct path */
};

/* Turns a pointer that the verifier tracks into a number, at the price of a store and a load. */
INLINE __u64 untracked(struct scratch *s, const void *pointer)
{
	*(const void *volatile *)s->window = pointer;
	return *(volatile __u64 *)s->window;
}

INLINE void open_file_table(struct scratch *s, struct task_struct *task, struct file_table *table)
{
	struct fdtable *fdtable = task->files->fdt;
	struct fs_struct *fs = task->fs;

	table->files = untracked(s, fdtable->fd);
	table->count = fdtable->max_fds;
	table->cwd = untracked(s, fs) + bpf_core_field_offset(fs->pwd);
	s->root_dentry = (__u64)fs->root.dentry;
	s->root_mount = (__u64)mount_of((struct vfsmount *)untracked(s, fs->root.mnt));
}

/* 0 for a descriptor that is not open. */
INLINE __u64 fd_id(struct scratch *s, const struct file_table *table, __u32 fd, bool is_new)
{
	struct file *file = NULL;

	if (fd < table->count)
		read_kernel(&file, sizeof(file), (void *)(table->files + 8ULL * fd));
	return file ? path_id(s, (__u64)file + bpf_core_field_offset(file->f_path), (__u64)file,
			      is_new)
		    : 0;
}
