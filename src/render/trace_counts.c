#include "render/trace_counts.h"

#include <inttypes.h>

#include "analysis/call_traits.h"
#include "base/numbers.h"
#include "base/scoped.h"
#include "syscalls/syscalls.h"

#define RULE "------ ----------- ----------- --------- --------- ----------------\n"

struct row {
	const char *name;
	uint64_t calls;
	uint64_t errors;
	uint64_t time_ns;
};

static int add(struct trace_counts *counts, struct syscall_id syscall, struct row more,
	       struct cb_error *err)
{
	struct syscall_name name = syscall_name(syscall);

	counts->rows.value_size = sizeof(struct row);

	struct row *row = intern(&counts->rows, name.text, strlen(name.text), NULL);

	if (!row)
		return error_no_memory(err);
	row->name = intern_key(row);
	row->calls += more.calls;
	row->errors += more.errors;
	row->time_ns += more.time_ns;
	return 0;
}

static int on_call_end(void *counts, const struct call *call, struct cb_error *err)
{
	return add(counts, call->syscall,
		   (struct row){ NULL, 1, call_error(call) != 0, call_duration_ns(call) }, err);
}

static int on_sum(void *counts, const struct call_sum *given, struct cb_error *err)
{
	const struct sum_event *sum = &given->sum;

	return add(counts, sum->syscall,
		   (struct row){ NULL, sum->calls, sum->errors, sum->total_ns }, err);
}

struct consumer trace_counts_consumer(struct trace_counts *counts)
{
	return (struct consumer){ .context = counts, .call_end = on_call_end, .sum = on_sum };
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *first = left, *second = right;

	return compare_u64(second->time_ns, first->time_ns) ?: strcmp(first->name, second->name);
}

static void print_row(FILE *out, const struct row *row, uint64_t total_ns)
{
	fprintf(out, "%6.2f %11.6f %11" PRIu64 " %9" PRIu64 " %9.0" PRIu64 " %s\n",
		total_ns ? 100.0 * (double)row->time_ns / (double)total_ns : 0,
		(double)row->time_ns / NS_PER_S,
		(uint64_t)(row->time_ns / max_u64(row->calls, 1) / NS_PER_US), row->calls,
		row->errors, row->name);
}

int trace_counts_print(const struct trace_counts *counts, FILE *out, struct cb_error *err)
{
	scoped(vec) VEC(struct row) rows = {};
	struct row total = { "total" };

	intern_for_each(struct row, row, &counts->rows) {
		if (!vec_push(&rows, *row))
			return error_no_memory(err);
		total.calls += row->calls;
		total.errors += row->errors;
		total.time_ns += row->time_ns;
	}
	vec_sort(&rows, compare_rows);
	fputs("% time     seconds  usecs/call     calls    errors syscall\n" RULE, out);
	vec_for_each(row, &rows)
		print_row(out, row, total.time_ns);
	fputs(RULE, out);
	print_row(out, &total, total.time_ns);
	return 0;
}

void trace_counts_deinit(struct trace_counts *counts)
{
	intern_deinit(&counts->rows);
}
