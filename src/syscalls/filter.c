#include "syscalls/filter.h"

#include <ctype.h>
#include <fnmatch.h>
#include <regex.h>
#include <stdarg.h>

#include "base/numbers.h"
#include "base/scoped.h"
#include "base/units.h"
#include "syscalls/syscalls.h"
#include "syscalls/table.h"

#define BLANKS " \t\r\n"
#define MAX_NAME_BYTES 32
#define MAX_SUGGESTIONS 4

static const struct class
{
	const char *name;
	uint32_t mask;
} classes[] = {
	{ "%file", CLASS_FILE },
	{ "%desc", CLASS_DESC },
	{ "%network", CLASS_NETWORK },
	{ "%net", CLASS_NETWORK },
	{ "%process", CLASS_PROCESS },
	{ "%signal", CLASS_SIGNAL },
	{ "%ipc", CLASS_IPC },
	{ "%memory", CLASS_MEMORY },
	{ "%creds", CLASS_CREDS },
	{ "%clock", CLASS_CLOCK },
	{ "%pure", CLASS_PURE },
	{ "%stat", CLASS_STAT },
	{ "%lstat", CLASS_LSTAT },
	{ "%fstat", CLASS_FSTAT },
	{ "%%stat", CLASS_STAT | CLASS_LSTAT | CLASS_FSTAT },
	{ "%statfs", CLASS_STATFS },
	{ "%fstatfs", CLASS_FSTATFS },
	{ "%%statfs", CLASS_STATFS | CLASS_FSTATFS | CLASS_USTAT },
};

/* The calls that one item of an expression stands for. */
struct selection {
	uint64_t bits[ABI_COUNT][SYSCALL_NUMBERS / 64];
	bool has_unnamed;
};

/* False if the row has no number that a filter can hold. */
static bool select_row(struct selection *selection, const struct syscall_row *row)
{
	bool any = false;

	for (enum abi abi = 0; abi != ABI_COUNT; abi++) {
		uint32_t number = row->numbers[abi];

		if (number < SYSCALL_NUMBERS) {
			selection->bits[abi][number / 64] |= 1ULL << number % 64;
			any = true;
		}
	}
	return any;
}

static const struct class *find_class(const char *word)
{
	/* As in strace, a bare "stat" is the syscall but a bare "signal" is the class. */
	bool may_omit_percent = !strstr(word, "stat");

	for (size_t i = 0; i != ARRAY_SIZE(classes); i++)
		if (!strcmp(word, classes[i].name) ||
		    (may_omit_percent && !strcmp(word, classes[i].name + 1)))
			return &classes[i];
	return NULL;
}

static bool select_word(struct selection *selection, const char *word)
{
	const struct class *class = find_class(word);
	bool found = !strcmp(word, "none");

	if (!strcmp(word, "all") || !strcmp(word, "%all")) {
		memset(selection->bits, 0xff, sizeof(selection->bits));
		selection->has_unnamed = true;
		return true;
	}
	for (const struct syscall_row *row = syscall_rows; row != syscall_rows + syscall_row_count;
	     row++)
		if (class ? row->classes & class->mask : !fnmatch(word, row->name, 0))
			found |= select_row(selection, row);
	return found;
}

static int select_pattern(struct selection *selection, const char *pattern, struct cb_error *err)
{
	regex_t regex;
	bool found = false;

	/* regcomp() takes exponential time and memory over nested counts; no name needs one. */
	if (strpbrk(pattern, "{\\") || strlen(pattern) > 200 || strstr(pattern, "++") ||
	    regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB))
		return error_set(
			err, -EINVAL,
			"\"/%s\" is not a short regular expression without counts or escapes",
			pattern);
	for (size_t i = 0; i != syscall_row_count; i++)
		if (!regexec(&regex, syscall_rows[i].name, 0, NULL, 0))
			found |= select_row(selection, &syscall_rows[i]);
	regfree(&regex);
	return found ? 0 : error_set(err, -ENOENT, "no syscall matches \"/%s\"", pattern);
}

/* Insertions, deletions, changes and swaps of neighbours. Both are under MAX_NAME_BYTES long. */
static size_t edit_distance(const char *a, const char *b)
{
	uint8_t cost[MAX_NAME_BYTES][MAX_NAME_BYTES];
	size_t a_length = strlen(a), b_length = strlen(b);

	for (size_t i = 0; i <= a_length; i++)
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}

			uint64_t best = min_u64(min_u64(cost[i - 1][j], cost[i][j - 1]) + 1,
						cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));

			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = min_u64(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	return cost[a_length][b_length];
}

/* 1 is nearest. A name that holds the word, as pread64 holds pread, counts as near. */
static size_t remoteness(const char *word, const char *name)
{
	return strlen(word) > 3 && strstr(name, word) ? 1 : edit_distance(word, name);
}

static int refuse_word(const char *word, struct cb_error *err)
{
	char near[MAX_SUGGESTIONS * (MAX_NAME_BYTES + 2)] = "";
	char *end = near;
	const char *last = "";
	size_t count = 0;

	if (strpbrk(word, "*?["))
		return error_set(err, -ENOENT, "no syscall matches \"%s\"", word);
	for (size_t limit = 1; limit <= 2 && !count && strlen(word) < MAX_NAME_BYTES; limit++)
		for (size_t i = 0; i != syscall_row_count + ARRAY_SIZE(classes); i++) {
			const char *name = i < syscall_row_count
						   ? syscall_rows[i].name
						   : classes[i - syscall_row_count].name;

			if (count == MAX_SUGGESTIONS || !strcmp(name, last) ||
			    !strcmp(name, word) || remoteness(word, name) > limit)
				continue;
			end = stpcpy(stpcpy(end, count++ ? ", " : ""), name);
			last = name;
		}
	if (count)
		return error_set(err, -ENOENT, "no syscall or class named \"%s\"; did you mean %s?",
				 word, near);
	return error_set(err, -ENOENT, "no syscall or class named \"%s\"; --help lists the classes",
			 word);
}

static void apply(struct syscall_filter *filter, const struct selection *selection, bool excludes)
{
	/* Until something is asked for, everything is. */
	bool restarts = !filter->has_wanted;

	for (enum abi abi = 0; abi != ABI_COUNT; abi++)
		for (size_t i = 0; i != SYSCALL_NUMBERS / 64; i++) {
			uint64_t *kept = &filter->kept[abi][i];

			if (restarts)
				*kept = excludes ? UINT64_MAX : 0;
			*(excludes ? &filter->excluded[abi][i] : kept) |= selection->bits[abi][i];
			*kept &= ~filter->excluded[abi][i];
		}
	if (restarts)
		filter->keeps_unnamed = excludes;
	*(excludes ? &filter->excludes_unnamed : &filter->keeps_unnamed) |= selection->has_unnamed;
	filter->keeps_unnamed &= !filter->excludes_unnamed;
	filter->has_wanted |= !excludes;
	filter->by_name = true;
}

static int add_item(struct syscall_filter *filter, const char *item, bool excludes,
		    struct cb_error *err)
{
	struct selection selection = {};
	bool is_optional = *item == '?';
	int rc = 0;

	item += is_optional;
	if (*item == '/')
		rc = select_pattern(&selection, item + 1, err);
	else if (!select_word(&selection, item))
		rc = refuse_word(item, err);
	if (rc < 0 && !(is_optional && rc == -ENOENT))
		return rc;
	apply(filter, &selection, excludes);
	return 0;
}

static int add_list(struct syscall_filter *filter, char *list, struct cb_error *err)
{
	bool excludes_all = list[strspn(list, BLANKS)] == '!';
	bool excludes = false;
	size_t count = 0;

	for (char *rest, *item = strtok_r(list, "," BLANKS, &rest); item;
	     item = strtok_r(NULL, "," BLANKS, &rest)) {
		excludes |= *item == '!';
		item += *item == '!';
		if (!*item)
			continue;
		TRY(add_item(filter, item, excludes || excludes_all, err));
		excludes = false;
		count++;
	}
	if (!count || excludes)
		return error_set(err, -EINVAL, "a syscall or class is missing, as in openat,%%net");
	return 0;
}

/* "sigterm", "term" or "15", in lower case. 0 for another word. */
static uint64_t select_signals(const char *word)
{
	int signal = signal_number(word);

	if (!strcmp(word, "all"))
		return UINT64_MAX;
	return signal ? 1ULL << (signal - 1) : 0;
}

static int set_signals(struct syscall_filter *filter, char *list, struct cb_error *err)
{
	bool excludes = list[strspn(list, BLANKS)] == '!';
	uint64_t signals = 0;
	size_t count = 0;

	for (char *rest, *item = strtok_r(list, ",!" BLANKS, &rest); item;
	     item = strtok_r(NULL, ",!" BLANKS, &rest), count++) {
		if (!select_signals(item) && strcmp(item, "none") != 0)
			return error_set(err, -ENOENT, "no signal is named \"%s\"", item);
		signals |= select_signals(item);
	}
	if (!count)
		return error_set(err, -EINVAL, "a signal is missing, as in signal=!SIGURG");
	filter->hidden_signals = excludes ? signals : ~signals;
	return 0;
}

PRINTF_LIKE(2) static void describe(struct syscall_filter *filter, const char *format, ...)
{
	char *text = filter->description;
	size_t size = sizeof(filter->description);
	size_t used = strlen(text);
	va_list args;

	if (used && used < size - 1)
		text[used++] = ' ';
	va_start(args, format);
	if ((size_t)vsnprintf(text + used, size - used, format, args) >= size - used)
		memcpy(text + size - sizeof("..."), "...", sizeof("..."));
	va_end(args);
}

int syscall_filter_add(struct syscall_filter *filter, const char *expression, struct cb_error *err)
{
	scoped(free) char *copy = strdup(expression + strspn(expression, BLANKS));
	struct syscall_filter changed = *filter;

	if (!copy)
		return error_no_memory(err);
	for (char *at = copy; *at; at++)
		*at = tolower((unsigned char)*at);

	char *list = copy;

	if (strchr(copy, '=')) {
		const char *qualifier = strsep(&list, "=");

		if (!strcmp(qualifier, "signal") || !strcmp(qualifier, "signals"))
			return set_signals(filter, list, err);
		if (strcmp(qualifier, "trace") != 0 && strcmp(qualifier, "t") != 0)
			return error_set(err, -EINVAL,
					 "of strace's qualifiers only trace= and signal= are "
					 "known, not \"%s=\"",
					 qualifier);
	}
	describe(&changed, "-e %s", list);
	TRY(add_list(&changed, list, err));
	*filter = changed;
	return 0;
}

void syscall_filter_keep_failed(struct syscall_filter *filter)
{
	if (!filter->failed_only)
		describe(filter, "--failed");
	filter->failed_only = true;
}

void syscall_filter_keep_slower(struct syscall_filter *filter, uint64_t duration_ns)
{
	if (duration_ns <= filter->slower_than_ns)
		return;
	filter->slower_than_ns = duration_ns;
	describe(filter, "--slower-than %s", format_exact_duration(duration_ns).text);
}

int syscall_filter_keep_path(struct syscall_filter *filter, const char *path, struct cb_error *err)
{
	TRY(path_set_add(&filter->paths, path, err));
	describe(filter, "-P %s", path);
	return 0;
}

bool syscall_filter_keeps_name(const struct syscall_filter *filter, struct syscall_id syscall)
{
	uint32_t number = syscall.number;

	if (!filter->by_name)
		return true;
	if (number >= SYSCALL_NUMBERS || (uint32_t)syscall.abi >= ABI_COUNT)
		return filter->keeps_unnamed;
	return filter->kept[syscall.abi][number / 64] >> number % 64 & 1;
}

bool syscall_filter_keeps(const struct syscall_filter *filter, struct syscall_id syscall,
			  bool is_finished, int64_t ret, uint64_t duration_ns)
{
	if (duration_ns < filter->slower_than_ns || !syscall_filter_keeps_name(filter, syscall))
		return false;
	return !filter->failed_only ||
	       (is_finished && syscall_outcome(syscall, ret) == OUTCOME_ERROR);
}
