/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a socket is: its kind, its addresses, and how it came to be connected. */
#pragma once

#include "bpf/state.h"

#define UNIX_PATH_BYTES 108
#define PROTOCOL_NAME_BYTES 32

INLINE bool is_unix_socket(__u16 family)
{
	return family == AF_UNIX && bpf_core_type_exists(struct unix_sock);
}

INLINE __u32 netlink_port(struct sock *sock)
{
	return BPF_CORE_READ((struct netlink_sock *)sock, portid);
}

/* A hash of all that changes when a socket is bound, listens or connects. */
INLINE __u64 socket_state(struct sock *sock)
{
	struct sock_common *common = (void *)sock;
	__u16 family = BPF_CORE_READ(common, skc_family);
	__u64 hash = BPF_CORE_READ(common, skc_state) == TCP_LISTEN;
	__u64 peer[2];

	if (is_unix_socket(family))
		return mix(mix(hash, (__u64)BPF_CORE_READ((struct unix_sock *)sock, addr)),
			   (__u64)BPF_CORE_READ((struct unix_sock *)sock, peer));
	if (family == AF_NETLINK)
		return netlink_port(sock);
	hash = mix(mix(hash, BPF_CORE_READ(common, skc_portpair)),
		   BPF_CORE_READ(common, skc_addrpair));
	if (family != AF_INET6 || !bpf_core_field_exists(common->skc_v6_daddr))
		return hash;

	const void *address = (void *)common + bpf_core_field_offset(common->skc_v6_daddr);

	read_kernel(&peer[0], 8, address);
	read_kernel(&peer[1], 8, address + 8);
	return mix(mix(hash, peer[0]), peer[1]);
}

/*
 * An accepted socket is a clone of the listener, and keeps its backlog. That may be 0, as for any
 * other socket. But only the end that connects counts its SYN among the bytes that were
 * acknowledged, so only at the other end do the counts of what was sent add up.
 */
INLINE bool was_accepted(struct sock *sock, const struct socket_facts *facts)
{
	struct tcp_sock *tcp = (void *)sock;

	if (BPF_CORE_READ(sock, sk_max_ack_backlog))
		return true;

	__u8 state = BPF_CORE_READ(sock, __sk_common.skc_state);
	__u32 in_flight = BPF_CORE_READ(tcp, snd_nxt) - BPF_CORE_READ(tcp, snd_una);

	return facts->type == SOCK_STREAM && facts->protocol == IPPROTO_TCP &&
	       (state == TCP_ESTABLISHED || state == TCP_CLOSE_WAIT) &&
	       BPF_CORE_READ(tcp, bytes_acked) + in_flight ==
		       BPF_CORE_READ(tcp, bytes_sent) - BPF_CORE_READ(tcp, bytes_retrans);
}

INLINE void describe_inet_socket(struct socket_ends *ends, struct sock *sock)
{
	struct sock_common *common = (void *)sock;

	ends->peer_port = __builtin_bswap16(BPF_CORE_READ(common, skc_dport));
	ends->local_port = BPF_CORE_READ(common, skc_num);
	ends->interface = BPF_CORE_READ(common, skc_bound_dev_if);
	if (ends->peer_port) {
		/* A connection that was reset or refused has given its port back. */
		ends->local_port =
			__builtin_bswap16(BPF_CORE_READ((struct inet_sock *)sock, inet_sport));
		if (was_accepted(sock, &ends->facts))
			ends->facts.role = SOCKET_ROLE_ACCEPTED;
		else if (ends->facts.protocol != IPPROTO_MPTCP) /* only its subflows would tell */
			ends->facts.role = SOCKET_ROLE_CONNECTED;
	}
	if (ends->facts.family == AF_INET) {
		bpf_core_read(ends->local, 4, &common->skc_rcv_saddr);
		bpf_core_read(ends->peer, 4, &common->skc_daddr);
	} else if (bpf_core_field_exists(common->skc_v6_daddr)) {
		bpf_core_read(ends->local, 16, &common->skc_v6_rcv_saddr);
		bpf_core_read(ends->peer, 16, &common->skc_v6_daddr);
	}
}

INLINE void append_unix_address(struct file_record *record, struct unix_address *address)
{
	__u64 bytes = bounded(BPF_CORE_READ(address, len) - sizeof(__u16), 0xffff);
	void *path = (void *)address + bpf_core_field_offset(address->name) + sizeof(__u16);

	if (bytes <= UNIX_PATH_BYTES + 1 &&
	    !bpf_probe_read_kernel(record->name + bounded(record->name_bytes, 0x7f), bytes, path))
		record->name_bytes += bytes;
}

/* An accepted socket shares its address with the listener. A client seldom has one. */
INLINE void describe_unix_socket(struct file_record *record, struct unix_sock *own)
{
	struct socket_facts *facts = &record->socket.facts;
	struct sock *peer = BPF_CORE_READ(own, peer);
	struct unix_address *address = BPF_CORE_READ(own, addr);
	struct unix_address *peers = BPF_CORE_READ((struct unix_sock *)peer, addr);

	facts->peer_inode = BPF_CORE_READ(peer, sk_socket, file, f_inode, i_ino);
	append_unix_address(record, address);
	record->socket.local_port = record->name_bytes;
	if (peer && address && facts->type != SOCK_DGRAM &&
	    (!peers || BPF_CORE_READ(address, refcnt.refs.counter) > 1))
		facts->role = SOCKET_ROLE_ACCEPTED;
	else if (peers)
		facts->role = SOCKET_ROLE_CONNECTED;
	append_unix_address(record, peers);
}

/* A Unix socket's name is its address and then its peer's. Another's is such as "TCPv6". */
INLINE void describe_socket(struct file_record *record, struct sock *sock, struct dentry *dentry)
{
	struct socket_ends *ends = &record->socket;
	__u16 family = BPF_CORE_READ(sock, __sk_common.skc_family);

	ends->facts.inode = record->inode;
	ends->facts.family = family;
	ends->facts.type = BPF_CORE_READ(sock, sk_type);
	ends->facts.protocol = BPF_CORE_READ(sock, sk_protocol);
	if (is_unix_socket(family)) {
		describe_unix_socket(record, (struct unix_sock *)sock);
	} else {
		long bytes = bpf_probe_read_kernel_str(record->name, PROTOCOL_NAME_BYTES,
						       BPF_CORE_READ(dentry, d_name.name));

		record->name_bytes = bytes > 0 ? bytes : 0;
	}
	if (family == AF_INET || family == AF_INET6)
		describe_inet_socket(ends, sock);
	else if (family == AF_NETLINK)
		ends->local_port = netlink_port(sock);
	if (BPF_CORE_READ(sock, __sk_common.skc_state) == TCP_LISTEN)
		ends->facts.role = SOCKET_ROLE_LISTENING;
}
