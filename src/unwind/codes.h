/* The binary and the unwind rules behind each module of a process table. For one thread. */
#pragma once

#include "binary/locator.h"
#include "model/processes.h"
#include "unwind/tables.h"

#define CODE_FILE_KEYS 4

/* What a module's `data` points to. */
struct code {
	struct binary *binary; /* NULL while nobody maps it, or if it cannot be opened */
	struct tables *tables;
	uint64_t serial; /* stands for the file's contents; 0 if it was never opened */
	uint64_t used;	 /* on the clock of lookups */
	uint64_t mapped_ns;
	bool is_not_elf;
	bool is_missed;			    /* it has been counted as gone */
	uint64_t file_keys[CODE_FILE_KEYS]; /* the recorder's: what the kernel calls this file */
};

struct codes;

/* `is_live` says that the table's pids are of this machine. The table must outlive the result. */
int codes_create(struct processes *processes, bool is_live, struct codes **out,
		 struct cb_error *err);
void codes_destroy(struct codes *codes);

struct locator *codes_locator(const struct codes *codes);

/* Opens an mmap event's file, and fills in the event's binary and any build id that it lacks. */
int codes_open(struct codes *codes, struct event *event, struct cb_error *err);

/* Lets go of files that no process has mapped for a moment. */
void codes_expire(struct codes *codes, uint64_t now_ns);

/* How many files were gone before they could be opened. */
uint64_t codes_missed(const struct codes *codes);

/* NULL if there are none. They last until the next call of a function here. */
struct tables *codes_tables(struct codes *codes, struct code *code);

/* As tables_rule(), remembered. `code` may be NULL. */
struct frame_rule codes_rule(struct codes *codes, struct code *code, const struct machine *machine,
			     uint64_t offset, bool is_exact);
